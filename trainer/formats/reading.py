"""What every format's reader gathers: pictures, and their labels as the files give them."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from haulcam.arrays import Floats
from trainer.formats.problems import Problems, printable
from trainer.formats.tree import Tree

MOST_OBJECTS = 10_000
"""In one picture."""
MOST_KEYPOINTS = 1000
UNLABELLED = math.nan, math.nan
"""A keypoint that has a name but no place."""
BOOKKEEPING = frozenset({"occluded", "rotation", "track_id", "keyframe", "outside", "is_crowd"})
"""What labelling tools note of every object, which is nothing to learn."""
EVERY_CLASS = "__ignore__"
"""LabelMe's name for a region that is not to be judged."""


@dataclass
class Label:
    """One object, in its file's units."""

    name: str
    line: int
    corners: Sequence[float]
    """Two opposite corners: x, y, x, y."""
    outline: list[Floats] = field(default_factory=list)
    keypoints: dict[str, tuple[float, float]] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    crowd: bool = False

    def __post_init__(self) -> None:
        self.name = class_name(self.name)
        self.crowd |= self.name == EVERY_CLASS


@dataclass
class Page:
    """One picture's labels."""

    picture: Path
    splits: set[str | None]
    """All that the files put it in; None where they do not say."""
    file: Path
    labels: list[Label]
    size: tuple[float, float] = (0, 0)
    """The picture's size according to the file, if it says."""
    in_fractions: bool = False


@dataclass(eq=False)
class Reading:
    format: str
    problems: Problems = field(default_factory=Problems)
    classes: list[str] = field(default_factory=list)
    """Those that the files list, in their order."""
    keypoint_names: list[str] = field(default_factory=list)
    pages: dict[Path, Page] = field(default_factory=dict)
    mentioned: set[Path] = field(default_factory=set)
    """Pictures that were left out, and that a warning has named."""

    def declare(self, classes: Iterable[str] = (), keypoints: Iterable[str] = ()) -> None:
        self.classes = list(dict.fromkeys([*self.classes, *classes]))
        self.keypoint_names = list(dict.fromkeys([*self.keypoint_names, *keypoints]))

    def add(self, page: Page) -> None:
        """A picture that is labelled twice counts once, if one account is part of the other."""
        check_count(len(page.labels))
        earlier = self.pages.setdefault(page.picture, page)
        if earlier is page:
            return
        part, whole = sorted((page, earlier), key=lambda one: len(one.labels))
        known = {(label.name, *map(float, label.corners)): label for label in whole.labels}
        for label in part.labels:
            if not (same := known.get((label.name, *map(float, label.corners)))):
                raise ValueError(f"{page.picture.name} has other labels in {earlier.file}")
            same.outline = same.outline or label.outline
            same.keypoints = same.keypoints or label.keypoints
            same.attributes = same.attributes or label.attributes
        whole.splits |= part.splits
        self.pages[page.picture] = whole

    def add_empty(self, pictures: Mapping[Path, set[str | None]]) -> None:
        """Tools write no label file for a picture with nothing in it."""
        for picture, splits in pictures.items():
            self.add(Page(picture, splits, picture, [], in_fractions=True))
        self.problems.warn_of_all(list(pictures), "has no label file, so it counts as empty")

    def add_neighbours(self, tree: Tree) -> None:
        """Count as empty the pictures that lie among labelled ones."""
        folders = {picture.parent for picture in self.pages}
        broken = {Path(fault.file).stem for fault in self.problems.faults}
        others = (p for p in tree.pictures if p.parent in folders and p not in self.pages)
        self.add_empty({p: {tree.split_of(p)} for p in others if p.stem not in broken})

    def lacks_picture(self, file: Path, line: int | None, name: str) -> None:
        self.problems.warn(file, line, f"left out, as the picture {name} is missing")


def check_count(objects: int) -> None:
    if objects > MOST_OBJECTS:
        raise ValueError(f"more than {MOST_OBJECTS:,} objects in one picture")


def class_name(text: str) -> str:
    if not (name := " ".join(text.split())):
        raise ValueError("a class has no name")
    return printable(unicodedata.normalize("NFC", name))


def attributes_of(values: Mapping[str, object]) -> dict[str, str]:
    """As text, without those that were left unset."""
    texts = {
        name.strip(): str(value).lower() if isinstance(value, bool) else str(value).strip()
        for name, value in values.items()
        if isinstance(value, str | int | float) and name not in BOOKKEEPING
    }
    return {
        name: text.lower() if text in ("True", "False") else text
        for name, text in texts.items()
        if text not in ("", "__undefined__")
    }
