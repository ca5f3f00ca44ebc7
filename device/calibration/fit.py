"""Finding the table's plane and the lens from things of known size that lay on the table.

OpenCV's calibration wants a board waved at many angles, and then knows no table. Here every view
lies in one plane, which is the thing that is wanted, and ten numbers describe it and the lens.
"""

from collections.abc import Callable, Sequence
from math import hypot
from typing import Literal, NamedTuple

import cv2
import numpy as np

from device.calibration.board import Corners, check_line
from device.calibration.plane import flatten
from haulcam.arrays import Floats, Size
from haulcam.errors import HaulcamError
from haulcam.settings import CALIBRATION_FORMAT, Calibration

FIXED = 1e-7
# How far from 0 each number can be expected to lie, before anything is seen.
SCALE, LEVEL, TILT = [100.0], [FIXED] * 4, [0.5] * 4
LENS, NO_LENS = [0.03, 0.03, 0.2, 0.05, 0.02], [FIXED] * 5
CORNER_PX, CLICK_PX = 0.1, 0.5
"""How well a corner of the board, and a point picked on a ruler, are known at best."""
MOST_MISFIT = {"board": 0.006, "ruler": 0.015}
"""As a share of the size of the board or the ruler."""
MOST_DOUBT = {"board": 0.004, "ruler": 0.01}
"""The standard error of a length, beyond which a place is left out of the calibrated area."""
LEAST_AREA = 0.05
RULERS_FOR_TILT = 6
SHORTEST_RULER_PX = 100
GRID = 41

Method = Literal["board", "ruler"]


class Ruler(NamedTuple):
    """Two points of the picture, and the true distance between them."""

    x1: float
    y1: float
    x2: float
    y2: float
    length_mm: float


class Fit(NamedTuple):
    calibration: Calibration
    used: int
    left_out: int
    """Views in which the board was not in the plane of the others."""
    misfit: float
    """Of the worst view, as a share of its size."""

    @property
    def share(self) -> float:
        """How much of the picture is calibrated."""
        return float(cv2.contourArea(np.array(self.calibration.area, np.float32)))


class _View:
    """Points of a rigid thing: in the picture, and in millimetres on the thing itself."""

    def __init__(self, pixels: Floats, known_mm: Floats) -> None:
        self.pixels = pixels
        self._known = _centred(known_mm @ (1, 1j))
        self.radius_mm = _spread(self._known)
        self.pixels_a_mm = _spread(_centred(pixels @ (1, 1j))) / self.radius_mm

    def errors_mm(self, numbers: Floats, size: Size) -> Floats:
        """What is left when the thing is slid and turned to where it fits best."""
        flat = _centred(_flatten(self.pixels, numbers, size))
        return np.asarray(flat - self._known * np.exp(1j * np.angle(np.vdot(self._known, flat))))


def fit_board(seen: Sequence[Corners], size: Size, width_mm: float) -> Fit:
    """From the board, printed `width_mm` wide, lying in one or more places."""
    check_line(width_mm)
    views = [_View(one.pixels, one.on_board_mm(width_mm)) for one in seen]
    while 2 * len(views) > len(seen):
        numbers, covariance, misfits = _solve(views, size, SCALE + TILT + LENS, CORNER_PX)
        if max(misfits) <= MOST_MISFIT["board"]:
            calibration = _calibration("board", numbers, covariance, size)
            return Fit(calibration, len(views), len(seen) - len(views), max(misfits))
        del views[int(np.argmax(misfits))]
    raise HaulcamError(
        "the board does not fit one flat table: lay it quite flat in every place, let go of it, "
        "and keep the camera still and in focus"
    )


def fit_rulers(rulers: Sequence[Ruler], size: Size) -> Fit:
    """With enough rulers the tilt is found too. With fewer, the camera must look straight down."""
    views = []
    for ruler in rulers:
        ends = np.reshape(ruler[:4], (2, 2))
        if not ((ends >= 0) & (ends <= size)).all():
            raise HaulcamError(f"a ruler's point lies outside the picture of {size[0]}x{size[1]}")
        if np.linalg.norm(ends[0] - ends[1]) < SHORTEST_RULER_PX:
            raise HaulcamError(f"a ruler's points must be {SHORTEST_RULER_PX} pixels or more apart")
        if not 10 <= ruler.length_mm <= 10_000:
            raise HaulcamError("a ruler's length must be from 10 to 10000, in millimetres")
        views.append(_View(ends, np.array([(0, 0), (ruler.length_mm, 0)])))
    tilts = len(views) >= RULERS_FOR_TILT
    spreads = SCALE + (TILT if tilts else LEVEL) + NO_LENS
    numbers, covariance, misfits = _solve(views, size, spreads, CLICK_PX)
    if max(misfits) > MOST_MISFIT["ruler"]:
        cause = (
            "a point or a length is wrong, or the lens bends the picture; use the board"
            if tilts
            else f"if the camera is tilted, give {RULERS_FOR_TILT} or more, or use the board"
        )
        raise HaulcamError(f"the rulers disagree by {max(misfits):.1%}: {cause}")
    return Fit(_calibration("ruler", numbers, covariance, size), len(views), 0, max(misfits))


def _solve(
    views: list[_View], size: Size, spreads: list[float], noise_px: float
) -> tuple[Floats, Floats, list[float]]:
    """The ten numbers by Levenberg-Marquardt, their covariance, and each view's misfit."""

    def errors_px(numbers: Floats) -> Floats:
        errors = [view.errors_mm(numbers, size) * view.pixels_a_mm for view in views]
        return np.concatenate(errors).view(float)

    def cost(numbers: Floats) -> float:
        return float(np.sum((errors_px(numbers) / noise_px) ** 2) + numbers @ prior @ numbers)

    prior, numbers, damping = np.diag(np.power(spreads, -2.0)), np.zeros(len(spreads)), 0.01
    numbers[0] = np.log(hypot(*size) / 2 / np.median([view.pixels_a_mm for view in views]))
    for _ in range(100):
        slopes = _slopes(errors_px, numbers) / noise_px
        curvature = slopes.T @ slopes + prior
        downhill = -slopes.T @ errors_px(numbers) / noise_px - prior @ numbers
        step = np.linalg.solve(curvature + damping * np.diag(curvature.diagonal()), downhill)
        gain = cost(numbers) - cost(numbers + step)
        if abs(gain) < 1e-4:
            break
        numbers, damping = (numbers + step, damping / 5) if gain > 0 else (numbers, damping * 10)
    roughness = max(float(np.mean(errors_px(numbers) ** 2)) / noise_px**2, 1)
    covariance = np.linalg.inv(slopes.T @ slopes / roughness + prior)
    return numbers, covariance, [_spread(v.errors_mm(numbers, size)) / v.radius_mm for v in views]


def _calibration(method: Method, numbers: Floats, covariance: Floats, size: Size) -> Calibration:
    """A fit says little of places far from every view, so it is trusted only where it is sure."""
    places = np.dstack(np.meshgrid(*(np.linspace(0, side, GRID) for side in size)))
    strokes = np.array([(1, 0), (0, 1), (1, 1), (1, -1)])[:, None, None]

    def log_lengths(numbers: Floats) -> Floats:
        ends = _flatten(places + strokes, numbers, size) - _flatten(places, numbers, size)
        return np.asarray(np.log(np.abs(ends)))

    slopes = _slopes(log_lengths, numbers)
    variance = np.sum(slopes @ covariance * slopes, axis=-1).max(axis=0)
    sure = (variance <= MOST_DOUBT[method] ** 2).astype(np.uint8)
    patches, _ = cv2.findContours(sure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patch = max(patches, key=cv2.contourArea, default=None)
    if patch is None or cv2.contourArea(patch) < LEAST_AREA * (GRID - 1) ** 2:
        raise HaulcamError(
            f"too little of the picture can be calibrated: lay the {method} in more places, "
            "spread over the picture and turned different ways"
        )
    area = cv2.approxPolyDP(patch, 0.8, True).reshape(-1, 2) / (GRID - 1)
    values = [round(value, 6) + 0.0 for value in (np.exp(numbers[0]).item(), *numbers[1:].tolist())]
    corners = [(round(x, 3), round(y, 3)) for x, y in area.tolist()]
    return Calibration(CALIBRATION_FORMAT, method, size, values[:5], values[5:], corners)


def _flatten(pixels: Floats, numbers: Floats, size: Size) -> Floats:
    plane = [np.exp(min(numbers[0], 20)), *numbers[1:5]]
    return flatten(pixels, size, plane, list(numbers[5:]))


def _slopes(function: Callable[[Floats], Floats], numbers: Floats) -> Floats:
    here, step = function(numbers), 1e-6
    changes = [function(numbers + nudge) - here for nudge in step * np.eye(len(numbers))]
    return np.asarray(np.stack(changes, axis=-1) / step)


def _centred(points: Floats) -> Floats:
    return np.asarray(points - points.mean())


def _spread(points: Floats) -> float:
    return float(np.sqrt(np.mean(np.abs(points) ** 2)))
