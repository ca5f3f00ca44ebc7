"""What a user asks of a training run, and the network that comes of it."""

from typing import Literal, get_args

from msgspec import Struct

from haulcam.arrays import Size
from haulcam.bundle import Anchors, Distances, Level
from haulcam.profiles import ProfileName
from trainer.stages.wishes import Wishes

Arch = Literal[
    "default", "yolov4-tiny", "yolov3-tiny", "ssd-mobilenetv3-small", "ssd-mobilenetv3-large"
]
ARCHS: tuple[Arch, ...] = get_args(Arch)


class Request(Struct, frozen=True, kw_only=True):
    """The options of `haulcam train`. Each None is decided from the data."""

    datasets: list[str]
    renames: dict[str, str] = {}
    arch: Arch = "default"
    size: Size | None = None
    crop: Size | None = None
    stride: int | None = None
    anchors: Literal["k-means", "stock"] | None = None
    edge_tpu: bool = False
    recursive: bool = False
    deformable: bool = False
    start: str | None = None
    teacher: str | None = None
    without: frozenset[str] = frozenset()
    profile: ProfileName = "table"
    credits: list[str] = []
    seed: int = 0
    stages: Wishes = Wishes()


class Design(Struct, frozen=True, kw_only=True):
    """All that is needed to build a network again, and to read its outputs."""

    arch: str
    classes: list[str]
    size: Size
    stride: int = 16
    levels: list[Level] = []
    """The anchors, in a network that has them."""
    edge_tpu: bool = False
    """Whether the papers' activations give way to ones that a Coral runs."""
    recursive: bool = False
    deformable: bool = False
    start: str | None = None
    """A bundle whose network, weights and all, takes the place of a new one."""

    @property
    def decoding(self) -> Anchors | Distances:
        if self.levels:
            return Anchors("boxes", "scores", self.levels)
        return Distances("boxes", "scores")


class Note(Struct, frozen=True):
    """What a detector's checkpoint says of itself."""

    request: Request
    design: Design
