"""Making batches in other processes, ahead of the step that needs them."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.sharedctypes import Synchronized
from typing import Protocol

import cv2
import numpy as np
from numpy.random import Generator

from haulcam.arrays import Floats, Pixels

Batch = tuple[Pixels, Floats]
"""Pictures as bytes, and their truth, whose second axis may differ in length between batches."""


class Examples(Protocol):
    """An endless supply of training pictures."""

    def batch(self, size: int, done: float) -> Batch:
        """`done` is the share of the training that has passed."""


Source = Callable[[Generator], Examples]
"""Each feeder calls this once. It is pickled, and should import no TensorFlow."""

_examples: list[Examples] = []


@contextmanager
def feeding(
    source: Source, size: int, feeders: int, seed: Sequence[int]
) -> Iterator[Callable[[float], Batch]]:
    """Yield a function from the share done to the next batch."""
    context = multiprocessing.get_context("spawn")  # a fork of TensorFlow's threads can hang
    pool = ProcessPoolExecutor(feeders, context, _begin, (source, seed, context.Value("i", 0)))
    coming = deque(pool.submit(_batch, size, 0.0) for _ in range(2 * feeders + 1))

    def take(done: float) -> Batch:
        coming.append(pool.submit(_batch, size, done))
        return coming.popleft().result()

    try:
        yield take
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(source: Source, seed: Sequence[int], started: "Synchronized[int]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    with started.get_lock():
        number = started.value = started.value + 1
    _examples.append(source(np.random.default_rng([*seed, number])))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _batch(size: int, done: float) -> Batch:
    return _examples[0].batch(size, done)
