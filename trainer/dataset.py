"""Labelled pictures, whatever files they came from."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from haulcam.arrays import Floats, Ints
from haulcam.errors import HaulcamError

log = logging.getLogger(__name__)

LONGEST_NAME = 64
"""Of a class, in a bundle."""


@dataclass(frozen=True, eq=False)
class Detail:
    """What is labelled of one object besides its box, in the same fractions as the box."""

    outline: tuple[Floats, ...] = ()
    """Polygons of shape (n, 2); several where something lies across the object."""
    keypoints: Floats | None = None
    """(k, 2), in the order of the data set's `keypoint_names`; NaN where one is not labelled."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Such as sex: female."""


@dataclass(frozen=True, eq=False)
class Crowd:
    """A region of objects that nobody labelled one by one. Scores ignore what is found in it."""

    xyxy: Floats
    class_id: int | None = None
    """None stands for every class."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture and its objects."""

    path: Path
    xyxy: Floats
    """(n, 4), in fractions of the upright picture's width and height."""
    class_id: Ints
    details: tuple[Detail, ...] = ()
    """One for each box, or none at all."""
    crowds: tuple[Crowd, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Samples by split. A split that the files do not have is empty."""

    classes: list[str]
    train: list[Sample] = field(default_factory=list)
    val: list[Sample] = field(default_factory=list)
    test: list[Sample] = field(default_factory=list)
    keypoint_names: list[str] = field(default_factory=list)

    @property
    def splits(self) -> dict[str, list[Sample]]:
        """Those that hold pictures, by name."""
        splits = {"train": self.train, "val": self.val, "test": self.test}
        return {name: samples for name, samples in splits.items() if samples}

    def without_keypoints(self) -> "Dataset":
        def bare(sample: Sample) -> Sample:
            return replace(
                sample, details=tuple(replace(d, keypoints=None) for d in sample.details)
            )

        splits = {name: list(map(bare, samples)) for name, samples in self.splits.items()}
        return Dataset(self.classes, **splits)  # type: ignore[arg-type]

    def relabelled(self, classes: list[str], names: Mapping[str, str] | None = None) -> "Dataset":
        """The same pictures, numbered by `classes` after renaming by `names`.

        Objects whose name is then not among `classes` become background.
        """
        renamed = [(names or {}).get(name, name) for name in self.classes]
        table = np.array([classes.index(name) if name in classes else -1 for name in renamed], int)

        def renumber(crowd: Crowd) -> Crowd:
            number = crowd.class_id
            return crowd if number is None else Crowd(crowd.xyxy, int(table[number]))

        def convert(samples: list[Sample]) -> list[Sample]:
            ids = [table[sample.class_id] for sample in samples]
            return [
                replace(
                    sample,
                    xyxy=sample.xyxy[new >= 0],
                    class_id=new[new >= 0],
                    details=tuple(compress(sample.details, new >= 0)),
                    crowds=tuple(c for c in map(renumber, sample.crowds) if c.class_id != -1),
                )
                for sample, new in zip(samples, ids, strict=True)
            ]

        splits = convert(self.train), convert(self.val), convert(self.test)
        return Dataset(classes, *splits, self.keypoint_names)


def case_twins(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each name that differs from an earlier one only in case, after that one."""
    firsts = {name.casefold(): name for name in reversed(names)}
    return [(firsts[name.casefold()], name) for name in names if firsts[name.casefold()] != name]


def unify(datasets: Sequence[Dataset], names: Mapping[str, str]) -> list[Dataset]:
    """Give several data sets one list of classes. An empty new name means background."""
    known = [name for dataset in datasets for name in dataset.classes]
    if unknown := set(names) - set(known):
        raise HaulcamError(f"no data set has a class named {min(unknown)!r}")
    classes = list(dict.fromkeys(filter(None, (names.get(name, name) for name in known))))
    if not classes:
        raise HaulcamError("the class map leaves no class to train")
    if len(longest := max(classes, key=len)) > LONGEST_NAME:
        raise HaulcamError(
            f"the class {longest[:200]!r} has more than {LONGEST_NAME} letters; use --map"
        )
    if len(datasets) > 1:
        for first, other in case_twins(classes):
            log.warning(
                "%r and %r are two classes; if they are one, give --map %s=%s", *(other, first) * 2
            )
    return [dataset.relabelled(classes, names) for dataset in datasets]
