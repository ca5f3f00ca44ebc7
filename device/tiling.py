"""Looking at a frame at several scales, in tiles where it is larger than the network's input.

A hole that fills the picture is found at the coarsest scale, and one broken bar at the finest.
"""

from collections.abc import Callable, Iterator
from itertools import product
from math import ceil

import numpy as np

from device.frame import Frame, RgbFrame
from device.pictures import fitted
from haulcam.arrays import Size
from haulcam.bundle import Tiling
from haulcam.detections import Detections, area, intersection, iou

MIN_OVERLAP_PX = 64
CUT_PX = 4
"""A box this near a tile's inner side may go on beyond it."""
ENLARGED = 1.25
"""How far a small frame is enlarged for tiles, which puts more of the grid on a small object."""
MIN_STEP = 1.25
"""A scale is left out unless it is this much larger than the one before."""
SAME, PART = 0.45, 0.7
"""Boxes with this IoU are one object; a box with this share inside a better one is a part."""

Look = Callable[[Frame], Detections]
"""Runs the network once on a picture that fits its input, without scaling it."""


def scales(size: Size, input_size: Size, tiling: Tiling) -> list[Size]:
    """The sizes at which a frame is looked at. `input_size` is turned the way the frame is."""
    fit = fitted(size, input_size)
    sizes: list[Size] = []
    for zoom in sorted(tiling.zooms):
        zoom = min(zoom, max(1, ENLARGED * max(size) / max(fit)))
        scaled = max(1, round(fit[0] * zoom)), max(1, round(fit[1] * zoom))
        if not sizes or max(scaled) >= MIN_STEP * max(sizes[-1]):
            sizes.append(scaled)
    return sizes


def detect_tiled(look: Look, frame: Frame, input_size: Size, tiling: Tiling) -> Detections:
    """The objects in `frame`, best first."""
    found = []
    for level, size in enumerate(scales(frame.size, input_size, tiling)):
        for boxes in _tiles(look, frame, size, input_size):
            sides = boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
            kept = boxes[(sides.max(axis=1) <= tiling.largest_px) | (level == 0)]
            found.append(Detections(kept.xyxy * (frame.size * 2) / (size * 2), kept.class_scores))
    xyxy = np.vstack([one.xyxy for one in found])
    return _fused(Detections(xyxy, np.vstack([one.class_scores for one in found])))


def _tiles(look: Look, frame: Frame, size: Size, tile: Size) -> Iterator[Detections]:
    rgb = frame.rgb(size)
    for left, top in product(*map(_starts, size, tile)):
        boxes = look(RgbFrame(rgb[top : top + tile[1], left : left + tile[0]]))
        corners = np.array([left, top, left + tile[0], top + tile[1]])
        xyxy = np.add(boxes.xyxy, (left, top, left, top))
        inner = np.r_[corners[:2] > 0, corners[2:] < size]
        cut = ((np.abs(xyxy - corners) < CUT_PX) & inner).any(axis=1)
        yield Detections(xyxy, boxes.class_scores)[~cut]


def _starts(length: int, tile: int) -> list[int]:
    if length <= tile:
        return [0]
    count = 1 + ceil((length - tile) / (tile - min(MIN_OVERLAP_PX, tile // 2)))
    return [round(start) for start in np.linspace(0, length - tile, count)]


def _fused(found: Detections) -> Detections:
    """One box for each object: the mean of what the scales and tiles made of it."""
    found = found[np.argsort(-found.score, kind="stable")]
    same = iou(found.xyxy, found.xyxy) > SAME
    part = intersection(found.xyxy, found.xyxy) > PART * area(found.xyxy)
    free, rows = np.ones(len(found), bool), []
    for row in range(len(found)):
        if free[row]:
            rows.append(row)
            free &= ~(same[row] | part[row])
    best = np.array(rows, int)
    votes = same[best] * found.score**4
    return Detections(
        votes @ found.xyxy / votes.sum(axis=1, keepdims=True), found.class_scores[best]
    )
