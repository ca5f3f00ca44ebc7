"""The geometry of an animal: points from heat maps, an outline from a mask, and its midline."""

import math
from functools import cache

import cv2
import numpy as np

from haulcam.arrays import Floats, Ints

REACH = 3
"""A point is the mean of its heat map within this many cells of the peak."""
TRACE_SIDE = 128
"""A mask is enlarged to this before it is traced, so that its outline is smooth."""
RIM_POINTS, RIBS = 48, 10


def path_length(xy: Floats) -> float:
    return float(np.hypot(*np.diff(xy, axis=0).T).sum())


def polygon_area(xy: Floats) -> float:
    x, y = (xy - xy[0]).T
    return float(abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2)


def peaks(logits: Floats) -> tuple[Floats, Floats]:
    """Each point in the unit square, and its confidence, from maps of (side, side, points).

    The cells compete with each other, and with a logit of 0 that stands for "not in sight".
    """
    side = len(logits)
    maps = np.moveaxis(logits, 2, 0)
    top = np.maximum(maps.max(axis=(1, 2), keepdims=True), 0)
    heat = np.exp(maps - top)
    total = heat.sum(axis=(1, 2)) + np.exp(-top.ravel())
    cells = np.arange(side)
    row, column = np.divmod(maps.reshape(len(maps), -1).argmax(axis=1), side)
    heat *= (np.abs(cells - row[:, None]) <= REACH)[:, :, None]
    heat *= (np.abs(cells - column[:, None]) <= REACH)[:, None, :]
    mass = heat.sum(axis=(1, 2)) + 1e-30
    centres = (cells + 0.5) / side
    xy = np.stack([heat.sum(axis=1) @ centres, heat.sum(axis=2) @ centres], axis=1)
    return xy / mass[:, None], mass / total


def unfolded(cells: Floats, maps: int) -> Floats:
    """Fine maps, from an output whose every cell holds a small square of each of them.

    A network gives fine maps this way for a fraction of the cost of computing at their size.
    """
    side, n = len(cells), math.isqrt(cells.shape[2] // maps)
    return cells.reshape(side, side, n, n, maps).swapaxes(1, 2).reshape(side * n, side * n, maps)


def folded(fine: Floats, n: int) -> Floats:
    """The reverse of `unfolded`, with squares of `n` by `n`."""
    side = len(fine) // n
    return fine.reshape(side, n, side, n, -1).swapaxes(1, 2).reshape(side, side, -1)


def traced(logits: Floats) -> tuple[Floats, float] | None:
    """The largest piece of a mask as a polygon in the unit square, and a confidence.

    The confidence is the IoU that the piece can expect with the animal, so a blurred edge
    lowers it, and so does a second piece, as when a hand lies across the body.
    """
    fine = cv2.resize(logits, (TRACE_SIDE, TRACE_SIDE), interpolation=cv2.INTER_LINEAR)
    inside = (fine > 0).astype(np.uint8)
    pieces = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    piece = max(pieces, key=cv2.contourArea, default=None)
    if piece is None or cv2.contourArea(piece) < 16:
        return None
    chance = 1 / (1 + np.exp(-np.clip(fine, -20, 20)))
    held = chance[cv2.drawContours(np.zeros_like(inside), [piece], 0, (1,), cv2.FILLED) > 0]
    confidence = held.sum() / (held.size + chance.sum() - held.sum())
    # The contour runs through the centres of the last pixels inside; the edge lies beyond them.
    rim: Floats = piece[:, 0].astype(np.float32)
    along = np.roll(rim, -2, axis=0) - np.roll(rim, 2, axis=0)
    rim = (np.roll(rim, 1, axis=0) + rim + np.roll(rim, -1, axis=0)) / 3
    rim += 0.5 + 0.45 * along[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*along.T), 1)[:, None]
    polygon = cv2.approxPolyDP(rim, 0.25, closed=True)[:, 0]
    return polygon.astype(float) / TRACE_SIDE, float(confidence)


def midline(polygon: Floats) -> Floats:
    """A path from one end of a long body to the other, midway between its sides.

    The ends are the two places on the rim from which the sides, walked in step, stay closest
    together. That holds however the body is curled, where the farthest pair does not.
    """
    closed = np.vstack([polygon, polygon[:1]])
    walked = np.r_[0, np.hypot(*np.diff(closed, axis=0).T).cumsum()]
    points = closed @ (1, 1j)

    def at(shares: Floats) -> Floats:
        return np.asarray(np.interp(shares % 1 * walked[-1], walked, points))

    rim = at(np.arange(RIM_POINTS) / RIM_POINTS)
    ends, ribs = _foldings()
    widths = np.abs(rim[:, None] - rim).ravel()[ribs]
    first, second = ends[widths.sum(axis=1).argmin()] / RIM_POINTS
    steps = np.linspace(0, 1, RIBS + 1)
    nearby = np.linspace(-1.5, 1.5, 25) / RIM_POINTS

    def spine() -> Floats:
        span = second - first
        return np.asarray((at(first + steps * span) + at(first - steps * (1 - span))) / 2)

    def tip(end: float, heading: complex) -> float:
        return float(end + nearby[(at(end + nearby) / heading).real.argmax()])

    path = spine()
    if path[0] != path[2] and path[-1] != path[-3]:
        first, second = tip(first, path[1] - path[2]), tip(second, path[-2] - path[-3])
        path = spine()
    return np.stack([path.real, path.imag], axis=1)


@cache
def _foldings() -> tuple[Ints, Ints]:
    """Each pair of ends on a rim, and for each its ribs as indices into a table of distances."""
    spans = range(RIM_POINTS // 3, RIM_POINTS // 2 + 1)
    ends = np.array([(first, first + span) for first in range(RIM_POINTS) for span in spans])
    first, span = ends[:, :1], np.diff(ends)
    steps = (np.arange(2 * RIBS) + 0.5) / (2 * RIBS)
    one = np.rint(first + steps * span).astype(int) % RIM_POINTS
    other = np.rint(first - steps * (RIM_POINTS - span)).astype(int) % RIM_POINTS
    return ends, one * RIM_POINTS + other
