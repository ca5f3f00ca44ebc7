"""Writing a data set of drawn nets, on every core."""

import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from device.labels import LabelWriter
from device.simulator.nets.stills import CLASSES, draw_still
from haulcam.arrays import Size
from haulcam.progress import progress_bar

SIZE = (480, 384)
BATCH = 50


def write_stills(
    out: Path, pictures: int, seed: int, size: Size = SIZE, photographs: Sequence[Path] = ()
) -> None:
    """Picture `n` of a seed is always the same, and no two seeds share one."""
    draw = partial(_write_batch, LabelWriter(out, CLASSES), seed, size, photographs)
    batches = [range(first, min(first + BATCH, pictures)) for first in range(0, pictures, BATCH)]
    workers = min(len(batches), os.cpu_count() or 1)
    pool = ProcessPoolExecutor(workers, get_context("spawn"), cv2.setNumThreads, (1,))
    try:
        with progress_bar(out.name, pictures) as show:
            for done in pool.map(draw, batches):
                show(done)
    finally:
        pool.shutdown(cancel_futures=True)


def _write_batch(
    writer: LabelWriter, seed: int, size: Size, photographs: Sequence[Path], numbers: range
) -> int:
    for number in numbers:
        still = draw_still(np.random.default_rng([seed, number]), size, photographs)
        writer.write_outlined(f"net-{number:05d}", still.rgb, still.outlines)
    return numbers.stop
