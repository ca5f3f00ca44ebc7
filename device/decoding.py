"""From a network's raw box outputs to corners. The detector and the training loss share this."""

from typing import Any, NamedTuple

import numpy as np

from haulcam.arrays import Floats, Ints, Size
from haulcam.bundle import Anchors, Distances


class Grid(NamedTuple):
    """Where each of a network's predictions starts from; all (n, 2), in input pixels."""

    centres: Floats
    cells: Floats
    anchors: Floats | None

    def take(self, rows: Ints) -> "Grid":
        anchors = None if self.anchors is None else self.anchors[rows]
        return Grid(self.centres[rows], self.cells[rows], anchors)

    def corners(self, raw: Any, ops: Any = np) -> Any:
        """Boxes as xyxy. `ops` is numpy, or a library with the same functions."""
        if self.anchors is None:
            reach = ops.sinh(raw) * np.tile(self.cells, 2)
            low, high = self.centres - reach[..., :2], self.centres + reach[..., 2:]
        else:
            middle = raw[..., :2] * self.cells + self.centres
            half = ops.exp(raw[..., 2:]) * self.anchors / 2
            low, high = middle - half, middle + half
        return ops.concatenate([low, high], axis=-1)


def make_grid(decoding: Anchors | Distances, size: Size, shape: tuple[int, ...]) -> Grid:
    """The grid of an output whose shape, without batch and channels, is `shape`."""
    if isinstance(decoding, Distances):
        return Grid(*_cells(size, (shape[1], shape[0]), 1), None)
    parts = []
    for level in decoding.levels:
        centres, cells = _cells(size, level.cells(size), len(level.sizes))
        parts.append((centres, cells, np.resize(np.array(level.sizes, np.float32), cells.shape)))
    return Grid(*(np.vstack(column) for column in zip(*parts, strict=True)))


def _cells(size: Size, across: Size, each: int) -> tuple[Floats, Floats]:
    cell = np.divide(size, across, dtype=np.float32)
    places = np.indices(across[::-1], np.float32)[::-1].reshape(2, -1).T.repeat(each, axis=0)
    return (places + 0.5) * cell, np.tile(cell, (len(places), 1))
