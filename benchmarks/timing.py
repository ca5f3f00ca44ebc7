"""CPU time of rivals, taken in turns so that a noisy machine treats them alike."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


def medians_ms(
    rivals: Mapping[str, Callable[[], object]], rounds: int, calls: int = 10
) -> dict[str, float]:
    """The median CPU time of one call of each."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            work()  # the rival before has left the caches cold
            start = time.process_time()
            for _ in range(calls):
                work()
            samples[name].append((time.process_time() - start) / calls * 1000)
    return {name: statistics.median(times) for name, times in samples.items()}


class Usage(NamedTuple):
    output: str
    cpu_s: float
    wall_s: float
    peak_mb: float


def run_process(command: Sequence[object]) -> Usage:
    """What a whole process costs, start-up included.

    Linux reports a child's peak memory as at least its parent's, so call this from a small one.
    """
    start = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Usage(output, cpu_s, time.monotonic() - start, usage.ru_maxrss / 1024)
