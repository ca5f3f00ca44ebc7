"""Shapes as drawing tools save them, and the objects that they make up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from haulcam.arrays import Floats, Ints, Pixels
from haulcam.limits import MAX_PIXELS
from trainer.formats.problems import Problems
from trainer.formats.reading import Label, check_count, class_name

FARTHEST = 1e7


@dataclass
class Shape:
    kind: Literal["box", "region", "point"]
    name: str
    line: int
    parts: list[Floats]
    """A region's polygons, a box's corners, or one point; each of shape (n, 2)."""
    group: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = class_name(self.name)


def points_of(values: Sequence[float] | Sequence[Sequence[float]], fewest: int = 1) -> Floats:
    """(n, 2), from pairs or from x, y, x, y and so on."""
    points = np.array(values, float)
    if points.size % 2 or points.size < 2 * fewest:
        raise ValueError(f"expected an x and a y for each of at least {fewest} points")
    if not (np.abs(points) < FARTHEST).all():
        raise ValueError("a coordinate is not a number of pixels")
    return points.reshape(-1, 2)


def bounds(parts: Sequence[Floats]) -> list[float]:
    """The corners of the box around them; with nothing inside, one with no area."""
    points = np.vstack(parts) if parts else np.zeros((1, 2))
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def ellipse(centre: Floats, radii: Sequence[float]) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return np.asarray(centre + np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii)


def unpack_runs(runs: Sequence[int], rows: int, columns: int) -> Pixels:
    """The mask of runs that are off and on in turn, row after row."""
    if not (rows > 0 and columns > 0 and rows * columns <= MAX_PIXELS):
        raise ValueError("a mask's size is not that of a picture")
    if sum(runs) != rows * columns or min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    lit: Ints = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(lit, runs).reshape(rows, columns)


def trace(mask: Pixels) -> list[Floats]:
    """The outline of each part of a mask, along the outer edges of its pixels."""
    left, top, width, height = cv2.boundingRect(mask)
    # A pixel of this is a corner of the mask's pixels, lit if any of the four around it is.
    padded = np.pad(mask[top : top + height, left : left + width], ((0, 1), (0, 1)))
    corners = cv2.dilate(padded, np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [np.add(contour[:, 0], (left, top), dtype=float) for contour in contours]


def join(shapes: Sequence[Shape], file: Path, problems: Problems) -> list[Label]:
    """A group's regions of one class are one object, and points are their object's keypoints."""
    check_count(len(shapes))
    grouped: dict[tuple[str | None, str | int], list[Shape]] = defaultdict(list)
    for number, shape in enumerate(shapes):
        if shape.kind != "point":
            grouped[shape.group, number if shape.group is None else shape.name].append(shape)
    objects: list[tuple[str | None, Label]] = []
    for (group, _), members in grouped.items():
        # Nobody draws one animal as two boxes; they have used the group for something else.
        apart = sum(shape.kind == "box" for shape in members) > 1
        objects += [
            (group, _label(one)) for one in ([[m] for m in members] if apart else [members])
        ]
    for point in (shape for shape in shapes if shape.kind == "point"):
        x, y = point.parts[0][0].tolist()
        owners = [one for group, one in objects if group is not None and group == point.group]
        if len(owners) != 1:
            owners = [one for one in owners or (one for _, one in objects) if _holds(one, x, y)]
        if len(owners) == 1 and point.name not in owners[0].keypoints:
            owners[0].keypoints[point.name] = x, y
        else:
            reason = "its object has one already" if len(owners) == 1 else "no one object owns it"
            advice = "give it the group of its object"
            problems.warn(
                file, point.line, f"left out the point {point.name!r}: {reason}; {advice}"
            )
    return [label for _, label in objects]


def _label(shapes: Sequence[Shape]) -> Label:
    outline = [part for shape in shapes if shape.kind == "region" for part in shape.parts]
    box = [part for shape in shapes if shape.kind == "box" for part in shape.parts]
    attributes: dict[str, str] = {}
    for name, value in (pair for shape in shapes for pair in shape.attributes.items()):
        if attributes.get(name, "false") == "false":  # a tick on one part holds for the whole
            attributes[name] = value
    return Label(shapes[0].name, shapes[0].line, bounds(box or outline), outline, {}, attributes)


def _holds(label: Label, x: float, y: float) -> bool:
    left, top, right, bottom = label.corners
    return left <= x <= right and top <= y <= bottom
