"""When something happened, on a unit whose wall clock may be wrong."""

import functools
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
SYNCHRONISED = Path("/run/systemd/timesync/synchronized")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST_MS = 2**47
"""A bound on any time, in the year 6429: every database and spreadsheet holds it."""


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    """One reading of both clocks. Only `monotonic_ms` is sure, and only within one boot."""

    boot: str
    monotonic_ms: int
    wall_ms: int
    trusted: bool

    def seconds_since(self, earlier: "Stamp") -> float | None:
        """The time that passed, or None across a power-off of unknown length."""
        if self.boot == earlier.boot or (self.trusted and earlier.trusted):
            return self.lead_ms(earlier) / 1000
        return None

    def lead_ms(self, other: "Stamp") -> int:
        """The best guess at how much later than `other` this is."""
        if self.boot == other.boot:
            return self.monotonic_ms - other.monotonic_ms
        return self.wall_ms - other.wall_ms

    def fixed_by(self, fix: "Stamp") -> "Stamp":
        """This stamp with its true time, if it lacks that and `fix` can tell it."""
        if self.trusted or not fix.trusted or self.boot != fix.boot:
            return self
        wall_ms = min(max(fix.wall_ms + self.lead_ms(fix), 0), LATEST_MS)
        return Stamp(self.boot, self.monotonic_ms, wall_ms, True)

    def earlier_by(self, seconds: float) -> "Stamp":
        span_ms = round(seconds * 1000)
        return Stamp(self.boot, self.monotonic_ms - span_ms, self.wall_ms - span_ms, self.trusted)


Clock = Callable[[], Stamp]


def system_clock() -> Stamp:
    """This machine's time, trusted once systemd-timesyncd has set it."""
    return Stamp(
        _boot(), time.monotonic_ns() // 10**6, time.time_ns() // 10**6, SYNCHRONISED.exists()
    )


def to_datetime(wall_ms: int) -> datetime:
    return EPOCH + timedelta(milliseconds=wall_ms)


def to_iso(wall_ms: int) -> str:
    """UTC to the second, as in `2026-05-01T06:30:00Z`."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(wall_ms // 1000))


@functools.cache
def _boot() -> str:
    if BOOT_ID.exists():
        return BOOT_ID.read_text().replace("-", "")[:12]
    return secrets.token_hex(6)  # off Linux, each process counts as a boot
