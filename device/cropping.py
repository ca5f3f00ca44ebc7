"""Cutting a turned or scaled part out of a picture, and saying where its pixels came from.

A map is a 3x3 affine matrix. Coordinates are continuous: a pixel's centre lies at a half.
"""

import cv2
import numpy as np

from haulcam.arrays import Floats, Pixels
from haulcam.stages import Stage

OUTSIDE = 114
"""The grey that stands for whatever lies beyond the picture."""
CONTRAST, MOST_GAIN = 48, 5
_TO_INDEX = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
_FROM_INDEX = np.linalg.inv(_TO_INDEX)


def window(xyxy: Floats, stage: Stage) -> Floats:
    """The map from the unit square onto what `stage` sees of a box."""
    low, high = np.reshape(xyxy, (2, 2))
    sides = np.maximum(high - low, 1e-3) * (1 + 2 * stage.margin)
    width, height = sides = sides if stage.stretch else np.full(2, sides.max())
    left, top = (low + high - sides) / 2
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]])


def mapped(points: Floats, by: Floats) -> Floats:
    """Points of shape (..., 2), moved by a map."""
    return np.asarray(points @ by[:2, :2].T + by[:2, 2])


def cut(pixels: Pixels, place: Floats, side: int, outside: int = OUTSIDE) -> Pixels:
    """A square of `side` pixels, where `place` maps the unit square into `pixels`.

    The cost follows `side`, not the source's size. A large source is sampled twice as finely
    and averaged, because a network takes aliasing for texture.
    """
    fine = side * 2 if np.hypot(*place[:2, :2]).max() > 1.6 * side else side
    matrix = _TO_INDEX @ place @ np.diag([1 / fine, 1 / fine, 1]) @ _FROM_INDEX
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(pixels, matrix[:2], (fine, fine), None, flags, borderValue=(outside,) * 3)
    return crop if fine == side else cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)


def without_colour(rgb: Pixels) -> Pixels:
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def levelled(rgb: Pixels, grey: bool = False) -> Pixels:
    """A crop with a grey mean and a standard contrast, so a dim one uses all of int8's steps."""
    if grey:
        rgb = without_colour(rgb)
    mean, spread = cv2.meanStdDev(rgb)
    gain = CONTRAST / max(float(spread.mean()), CONTRAST / MOST_GAIN)
    return cv2.transform(rgb, np.hstack([gain * np.eye(3), OUTSIDE - gain * mean]))
