"""How a manifest describes second stages: small networks that look at one animal's crop."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Confidence = Annotated[float, Meta(ge=0, le=1)]

UNKNOWN = "unknown"
"""What an attribute is when its classifier is unsure."""
BODY_LENGTH = "body_length"
"""The measurement that an outline gives: from end to end, along the middle of the body."""


class Stage(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """What all kinds share. The network takes a square of RGB bytes and has one output."""

    file: str
    side: Annotated[int, Meta(ge=16, le=1024)]
    """The input's width and height."""
    margin: Annotated[float, Meta(ge=-0.4, le=1)]
    """What the crop adds beyond each side of the box, as a share of the box; or takes off."""
    stretch: bool = False
    """Whether the box is stretched to a square, rather than widened to one."""
    grey: bool = False
    """Whether the network is shown no colour."""
    classes: list[Name]
    """The detector's classes that it was trained on. It is run on no others."""
    least_confidence: Confidence
    """An answer that is less sure than this is not given."""
    scores: dict[str, float] = {}
    """On validation pictures, in float and in int8."""


class Measurement(Struct, frozen=True):
    """The length of a path through named points."""

    name: Name
    points: Annotated[list[Name], Meta(min_length=2)]
    classes: list[Name]


class Points(Stage, frozen=True, kw_only=True, tag="points"):
    """A heat map for each keypoint."""

    points: Annotated[list[Name], Meta(min_length=1)]
    measurements: list[Measurement] = []

    def __post_init__(self) -> None:
        for measurement in self.measurements:
            if unknown := set(measurement.points) - set(self.points):
                raise ValueError(f"{measurement.name} passes through no point {min(unknown)!r}")


class Outline(Stage, frozen=True, kw_only=True, tag="outline"):
    """A mask of the animal that fills the box."""


class Attribute(Stage, frozen=True, kw_only=True, tag="attribute"):
    """A classifier, such as `sex` with the values `female` and `male`."""

    name: Name
    values: Annotated[list[Name], Meta(min_length=2)]


AnyStage = Points | Outline | Attribute


def stage_name(stage: AnyStage) -> str:
    """`points`, `outline`, or an attribute's name. A bundle has one stage of each name."""
    return stage.name if isinstance(stage, Attribute) else type(stage).__name__.lower()


def measurement_names(stages: list[AnyStage], class_name: str) -> list[str]:
    """The lengths that `stages` can give for an animal of this class, keypoints' first."""
    named = [m for stage in stages if isinstance(stage, Points) for m in stage.measurements]
    outlined = any(isinstance(stage, Outline) and class_name in stage.classes for stage in stages)
    names = [m.name for m in named if class_name in m.classes] + [BODY_LENGTH] * outlined
    return list(dict.fromkeys(names))
