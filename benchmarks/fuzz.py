"""Feed each parser damaged files, and show every kind of crash, broken promise or slow answer."""

import argparse
import itertools
import logging
import random
import tempfile
import time
import traceback
from pathlib import Path

from tests.limits.targets import TARGETS, try_once

SLOW_S = 1.0


def fuzz(name: str, seconds: float, first: int) -> int:
    """Give the number of kinds of failure."""
    seen, taken, slowest_s = set(), 0, 0.0
    with tempfile.TemporaryDirectory() as folder:
        attempt, end = TARGETS[name](Path(folder)), time.process_time() + seconds
        for seed in itertools.count(first):
            if (start := time.process_time()) > end:
                break
            try:
                taken += try_once(attempt, seed)
                slowest_s = max(slowest_s, spent_s := time.process_time() - start)
                assert spent_s < SLOW_S, f"took {spent_s:.1f} s"
            except Exception as error:
                if (place := traceback.extract_tb(error.__traceback__)[-1][:2]) not in seen:
                    seen.add(place)
                    print(f"{name}, seed {seed}:", traceback.format_exc(-5)[-1500:], flush=True)
    print(
        f"{name}: {seed - first:,} inputs, {taken:,} taken, the slowest in {slowest_s:.2f} s; "
        f"{len(seen)} kinds of failure",
        flush=True,
    )
    return len(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time for each parser")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    failures = sum(fuzz(name, options.seconds, options.seed) for name in options.only or TARGETS)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
