"""One line of a YOLO label file: a box, a box with keypoints, or a polygon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trainer.formats.assembly import SLACK
from trainer.formats.parsing import number
from trainer.formats.reading import UNLABELLED, Label
from trainer.formats.shapes import bounds, points_of


class Legend(NamedTuple):
    """What the numbers in a label file stand for."""

    classes: Sequence[str]
    keypoints: Sequence[str] = ()
    per_keypoint: int = 3


def parse_line(text: str, line: int, legend: Legend) -> Label:
    words = text.partition("#")[0].replace(";", " ").replace(", ", " ").split()
    first, *rest = words[0].split(",") if len(words) == 1 else words or [""]
    class_id = number(first, "the class")
    if not (class_id.is_integer() and 0 <= class_id < len(legend.classes)):
        raise ValueError(
            f"class {class_id:g} is not one of the {len(legend.classes)} that are named, "
            "which count from 0"
        )
    name, values = legend.classes[int(class_id)], [number(word) for word in rest]
    if not legend.keypoints and _looks_like_pose(values):
        legend = Legend(legend.classes, [str(n + 1) for n in range(len(values[4:]) // 3)])
    if len(values) in (4, 4 + len(legend.keypoints) * legend.per_keypoint):
        x, y, width, height = _fractions(values[:4])
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return Label(name, line, corners, keypoints=_keypoints(values[4:], legend))
    if legend.keypoints:
        raise ValueError(f"expected a class, a box and {len(legend.keypoints)} keypoints")
    if len(values) < 6 or len(values) % 2:
        raise ValueError(
            "expected a class and then a box (x y width height) or a polygon, "
            f"not {len(values)} numbers"
        )
    outline = [np.reshape(_fractions(values), (-1, 2))]
    return Label(name, line, bounds(outline), outline)


def parse_oriented(text: str, line: int) -> Label:
    """Roboflow's `labelTxt`: four corners in pixels, a class by name, and a difficulty."""
    words = text.split()
    if len(words) < 10:
        raise ValueError("expected four corners, a class and a difficulty")
    outline = [points_of([number(word) for word in words[:8]])]
    return Label(" ".join(words[8:-1]), line, bounds(outline), outline)


def _looks_like_pose(values: list[float]) -> bool:
    """No polygon has a 2, which marks a visible keypoint."""
    return len(values) % 3 == 1 and 2 in values[6::3] and set(values[6::3]) <= {0, 1, 2}


def _fractions(values: list[float]) -> list[float]:
    if max(map(abs, values)) > 1 + SLACK:
        raise ValueError("coordinates must be fractions of the picture, from 0 to 1")
    return values


def _keypoints(values: list[float], legend: Legend) -> dict[str, tuple[float, float]]:
    keypoints = {}
    for start, name in zip(
        range(0, len(values), legend.per_keypoint), legend.keypoints, strict=False
    ):
        x, y, *visibility = values[start : start + legend.per_keypoint]
        keypoints[name] = UNLABELLED
        if visibility[0] if visibility else (x > 0 or y > 0):
            if max(abs(x), abs(y)) > 2:  # a tail may lie outside the picture, but not so far
                raise ValueError("keypoints must be fractions of the picture, from 0 to 1")
            keypoints[name] = x, y
    return keypoints
