"""Boxes with class scores: what joins the detector, tracker, evaluation and drawing."""

from dataclasses import dataclass

import numpy as np

from haulcam.arrays import Bools, Floats, Ints


@dataclass(frozen=True, slots=True)
class Detections:
    """Parallel arrays, one row for each object found in a picture."""

    xyxy: Floats
    """(n, 4): left, top, right and bottom, in pixels of the source picture."""
    class_scores: Floats
    """(n, classes): confidence in each class, from 0 to 1."""

    @classmethod
    def empty(cls, classes: int) -> "Detections":
        return cls(np.empty((0, 4)), np.empty((0, classes)))

    @property
    def score(self) -> Floats:
        return np.asarray(self.class_scores.max(axis=1))

    @property
    def class_id(self) -> Ints:
        return np.asarray(self.class_scores.argmax(axis=1))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: Bools | Ints) -> "Detections":
        return Detections(self.xyxy[rows], self.class_scores[rows])


def area(xyxy: Floats) -> Floats:
    """The area of each box."""
    return np.asarray((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]))


def intersection(a_xyxy: Floats, b_xyxy: Floats) -> Floats:
    """The area that each box of `a` shares with each box of `b`."""
    a, b = a_xyxy[:, None], b_xyxy[None]
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def iou(a_xyxy: Floats, b_xyxy: Floats) -> Floats:
    """Intersection over union of each box of `a` with each box of `b`."""
    shared = intersection(a_xyxy, b_xyxy)
    return np.asarray(shared / (area(a_xyxy)[:, None] + area(b_xyxy)[None] - shared + 1e-9))
