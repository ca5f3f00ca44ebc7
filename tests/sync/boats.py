"""Simulated boats: a clock that a test can set, and trips of varied records."""

import itertools
import random

from haulcam.clock import Stamp
from haulcam.records import Alert, Animal, Watch
from sync.ledger import Ledger

MAY_DAY_MS = 1_777_615_200_000  # 2026-05-01T06:00:00Z
SPECIES = {"crab": 45, "lobster": 20, "spider crab": 15, "velvet crab": 12, "cod": 5, "eel": 3}


class FakeClock:
    def __init__(self, trusted=True, name="boot"):
        self._boots = (f"{name}-{number}" for number in itertools.count())
        self.boot, self.monotonic_ms = next(self._boots), 20_000
        self.wall_ms, self.trusted = MAY_DAY_MS, trusted

    def __call__(self):
        return Stamp(self.boot, self.monotonic_ms, self.wall_ms, self.trusted)

    def wait(self, seconds=0, minutes=0, hours=0):
        span_ms = round(1000 * (seconds + 60 * minutes + 3600 * hours))
        self.monotonic_ms += span_ms
        self.wall_ms += span_ms

    def reboot(self, off_hours=0, trusted=True):
        self.wait(hours=off_hours)
        self.boot, self.monotonic_ms, self.trusted = next(self._boots), 20_000, trusted


def fish(path, animals, seed=0, clock=None):
    """Write day trips of six hauls of 40 to 260 animals, each trip from its own start-up."""
    rng, clock = random.Random(seed), clock or FakeClock(name=f"{seed:08x}")
    while animals:
        with Ledger(path, clock) as ledger:
            for _ in range(6):
                if count := min(animals, rng.randint(40, 260)):
                    ledger.locate((rng.uniform(52, 53.5), rng.uniform(-6, -4)))
                    _haul(ledger, clock, rng, count)
                    animals -= count
        clock.reboot(off_hours=rng.uniform(12, 40))
    return clock


def _haul(ledger, clock, rng, count):
    timed, elapsed_s, watched_s = [], 0.0, 0.0
    for number in range(count + 6):
        steaming = number >= count
        gap_s = 300 if steaming else rng.expovariate(1 / 12)
        elapsed_s += gap_s
        if not steaming:
            animal = Animal(
                rng.choices(list(SPECIES), list(SPECIES.values()))[0],
                0.4 + 0.6 * rng.betavariate(5, 2),
                rng.choices(["kept", "returned", "unknown"], [55, 35, 10])[0],
                "crustaceans-3fa9c21e",
                rng.lognormvariate(1.2, 0.6),
            )
            timed.append((gap_s, animal))
        if (stretch_s := elapsed_s - watched_s) >= 299:
            blind = rng.random() < 0.05
            watch = Watch(0, stretch_s, "obscured") if blind else Watch(stretch_s)
            timed.append((gap_s * steaming, watch))
            watched_s = elapsed_s
    if rng.random() < 0.1:
        timed.append(
            (0, Alert("bycatch", f"Cod was {rng.randint(30, 60)}% of the last 10 minutes"))
        )
    gaps_s = iter([gap_s for gap_s, _ in timed])

    def ticking():
        clock.wait(next(gaps_s))
        clock.wall_ms += rng.choice([-1, 0, 0, 1])  # the two clocks are not read at one instant
        return clock()

    # One transaction for the haul: the records are the same, and are written much sooner.
    ledger.clock = ticking
    ledger.append(*(body for _, body in timed))
    ledger.clock = clock
