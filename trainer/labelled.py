"""A training picture in memory, and what moving and cropping it do to its boxes."""

from typing import NamedTuple

import numpy as np

from device.pictures import size_of
from haulcam.arrays import Floats, Ints, Pixels
from haulcam.detections import area

MIN_VISIBLE = 0.2
"""An animal with less of its box than this in the picture loses its label."""


class Labelled(NamedTuple):
    """A picture, with boxes in its own pixels."""

    rgb: Pixels
    xyxy: Floats
    class_id: Ints

    def clipped(self) -> "Labelled":
        seen = np.clip(self.xyxy, 0, size_of(self.rgb) * 2)
        sides = (seen[:, 2:] - seen[:, :2]).min(axis=1)
        keep = (area(seen) >= MIN_VISIBLE * area(self.xyxy)) & (sides >= 3)
        return Labelled(self.rgb, seen[keep], self.class_id[keep])


def as_batch(pictures: list[Labelled]) -> tuple[Pixels, Floats]:
    """Pictures, and for each a row of corners and class for every object, padded with -1."""
    most = max(1, *(len(picture.xyxy) for picture in pictures))
    truth = np.full((len(pictures), most, 5), -1, np.float32)
    for rows, picture in zip(truth, pictures, strict=True):
        rows[: len(picture.xyxy)] = np.c_[picture.xyxy, picture.class_id]
    return np.array([picture.rgb for picture in pictures]), truth


def moved(xyxy: Floats, matrix: Floats) -> Floats:
    """Boxes after an affine map. Animals rarely fill their corners, so each is an ellipse."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((xyxy[:, 2:] - xyxy[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return np.hstack([centres - halves, centres + halves])
