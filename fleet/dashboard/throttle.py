"""Slowing the guessing of passwords."""

import ipaddress
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

FREE_BY_ADDRESS, FREE_BY_NAME = 5, 20
FIRST_WAIT_S = 15
LONGEST_BY_ADDRESS_S, LONGEST_BY_NAME_S = 900, 60
"""Anyone can guess at a name, so that must never shut its owner out for long."""
FORGET_S = 3600
MOST_KEYS = 20_000


class Throttle:
    """An attempt counts as failed from its start, so many at once gain nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures: OrderedDict[tuple[str, str], tuple[int, float]] = OrderedDict()

    def attempt(self, address: str, name: str) -> float:
        """Zero if it may go ahead, or else the seconds to wait."""
        limits = {
            ("address", _network(address)): (FREE_BY_ADDRESS, LONGEST_BY_ADDRESS_S),
            ("name", name[:64]): (FREE_BY_NAME, LONGEST_BY_NAME_S),
        }
        with self._lock:
            now_s, counts, wait_s = self._clock(), {}, 0.0
            for key, (free, longest_s) in limits.items():
                count, last_s = self._failures.get(key, (0, now_s))
                counts[key] = count = count if now_s - last_s < FORGET_S else 0
                if count >= free:
                    pause_s = min(FIRST_WAIT_S << min(count - free, 10), longest_s)
                    wait_s = max(wait_s, last_s + pause_s - now_s)
            if not wait_s:
                for key, count in counts.items():
                    self._failures[key] = count + 1, now_s
                    self._failures.move_to_end(key)
                while len(self._failures) > MOST_KEYS:
                    self._failures.popitem(last=False)
            return wait_s

    def succeed(self, address: str, name: str) -> None:
        """Take back that one attempt: one's own password must not pay for guesses at others."""
        with self._lock:
            for key in (("address", _network(address)), ("name", name[:64])):
                count, last_s = self._failures.pop(key, (1, 0))
                if count > 1:
                    self._failures[key] = count - 1, last_s


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    with suppress(ValueError):
        parsed = ipaddress.IPv6Address(address)
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return address
