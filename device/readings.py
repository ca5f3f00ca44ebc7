"""What the second stages say about an animal in one frame, and over several."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from device.shapes import path_length, polygon_area
from haulcam.arrays import Floats
from haulcam.stages import UNKNOWN, Attribute


class Trace(NamedTuple):
    """A point, a path or a polygon on the animal."""

    xy: Floats
    """(n, 2), in pixels of the source picture."""
    confidence: float
    sure: bool
    """Whether it is confident enough for its stage, inside the picture, and not covered."""

    @property
    def length_px(self) -> float:
        return path_length(self.xy)


@dataclass
class Reading:
    """Holds only what the bundle has stages for, for this animal's class."""

    points: dict[str, Trace] = field(default_factory=dict)
    paths: dict[str, Trace] = field(default_factory=dict)
    """By measurement. An outline adds `BODY_LENGTH`."""
    outline: Trace | None = None
    chances: dict[str, Floats] = field(default_factory=dict)
    """By attribute: the probability of each of its stage's `values`."""

    def to_json(self) -> dict[str, Any]:
        """The geometry, in pixels. A point or size that is not sure is None."""

        def sure(trace: Trace, value: Any) -> Any:
            return np.round(value, 1).tolist() if trace.sure else None

        shown: dict[str, Any] = {
            "points": {name: sure(point, point.xy[0]) for name, point in self.points.items()},
            "lengths": {name: sure(path, path.length_px) for name, path in self.paths.items()},
        }
        shown = {subject: values for subject, values in shown.items() if values}
        if self.outline:
            shown["outline"] = self.outline.xy.round(1).tolist()
            shown["area"] = sure(self.outline, polygon_area(self.outline.xy))
        return shown


class Answer(NamedTuple):
    value: str
    """One of the attribute's values, or `UNKNOWN`."""
    confidence: float
    """In the likeliest value."""


def decide(attribute: Attribute, readings: Iterable[Reading]) -> Answer:
    """An attribute's value, from any number of readings of one animal.

    Frames of one animal err together, so they are averaged rather than multiplied. A view that
    tells nothing, such as a crab's back, has little weight, while views that disagree cancel.
    """
    chances = np.array([r.chances[attribute.name] for r in readings if attribute.name in r.chances])
    if not len(chances):
        return Answer(UNKNOWN, 0.0)
    weights = chances.max(axis=1) - 1 / chances.shape[1] + 1e-3
    joint = np.exp(np.average(np.log(np.maximum(chances, 1e-3)), axis=0, weights=weights))
    confidence = float(joint.max() / joint.sum())
    sure = confidence >= attribute.least_confidence
    return Answer(attribute.values[joint.argmax()] if sure else UNKNOWN, confidence)
