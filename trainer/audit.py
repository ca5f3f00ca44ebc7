"""What `haulcam data check` finds out about data sets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from haulcam.arrays import Floats
from haulcam.errors import HaulcamError
from haulcam.progress import progress_bar
from trainer import lookalikes
from trainer.dataset import Dataset, Sample, unify
from trainer.formats import Inspection, inspect_dataset
from trainer.formats.problems import Problem, Problems, printable
from trainer.formats.recognition import NoLabelsError
from trainer.stages.folders import read_sorted

SPLITS = ("train", "val", "test")
SORTED = "sorted folders"
FEW = 10
"""A class with fewer objects than this to train on will hardly be learnt."""


class Split(Struct):
    images: int
    empty: int
    objects: dict[str, int]


class NearDuplicate(Struct):
    image: str
    split: str
    like: str
    like_split: str
    similarity: float


class Audit(Struct):
    """Everything that is labelled counts as an object; `crowds` of them are regions."""

    images: int
    objects: dict[str, int]
    format: str
    classes: list[str]
    splits: dict[str, Split]
    crowds: int
    outlines: int
    keypoints: dict[str, int]
    attributes: dict[str, dict[str, int]]
    near_duplicates: list[NearDuplicate]
    advice: list[str]
    warnings: list[Problem]
    errors: list[Problem]


def audit(paths: Sequence[Path], names: Mapping[str, str]) -> tuple[Audit, Dataset]:
    """Check data sets as training would join them. Also gives them joined, less what is broken."""
    inspections = [_inspect(path) for path in paths]
    sets = [one.dataset for one in inspections]
    if any(one.classes for one in sets):
        sets = unify(sets, names)
    classes, problems = sets[0].classes, Problems()
    splits = {name: [s for one in sets for s in one.splits.get(name, [])] for name in SPLITS}
    vectors = _signatures([s.path for samples in splits.values() for s in samples], problems)
    train, val, test = ([s for s in splits[name] if s.path in vectors] for name in SPLITS)
    whole = Dataset(classes, train, val, test)
    samples = [*train, *val, *test]
    details = [detail for sample in samples for detail in sample.details]
    attributes: dict[str, Counter[str]] = defaultdict(Counter)
    for name, value in (pair for detail in details for pair in detail.attributes.items()):
        attributes[name][value] += 1
    balance = {
        name: Split(len(own), sum(not len(s.xyxy) for s in own), _count(own, classes))
        for name, own in whole.splits.items()
    }
    found = Audit(
        images=len(samples),
        objects=_count(samples, classes),
        format=", ".join(dict.fromkeys(one.format for one in inspections)),
        classes=classes,
        splits=balance,
        crowds=sum(crowd.class_id is not None for sample in samples for crowd in sample.crowds),
        outlines=sum(bool(detail.outline) for detail in details),
        keypoints=_count_keypoints(sets),
        attributes={name: dict(values.most_common()) for name, values in attributes.items()},
        near_duplicates=_near_duplicates(whole, vectors),
        advice=list(_advice(balance)) if samples else [],
        warnings=[problem for one in inspections for problem in one.problems.warnings],
        errors=[*(p for one in inspections for p in one.problems.faults), *problems.faults],
    )
    return found, whole


def _inspect(path: Path) -> Inspection:
    """Pictures sorted into folders each count as one object, of their folder's name."""
    try:
        return inspect_dataset(path)
    except NoLabelsError:
        if not (splits := read_sorted(path)):
            raise
    classes = sorted({printable(folder.name) for folders in splits.values() for folder in folders})
    train, val, test = (
        [
            Sample(picture, np.array([[0.0, 0, 1, 1]]), np.array([number]))
            for folder, pictures in splits.get(split, {}).items()
            for number in [classes.index(printable(folder.name))]
            for picture in pictures
        ]
        for split in SPLITS
    )
    return Inspection(SORTED, Dataset(classes, train, val, test), Problems())


def _signatures(pictures: list[Path], problems: Problems) -> dict[Path, Floats]:
    """Those of the pictures that open."""
    vectors = {}
    with lookalikes.readers() as pool, progress_bar("Pictures", len(pictures)) as advance:
        for path, job in [(path, pool.submit(lookalikes.signature, path)) for path in pictures]:
            with problems.at(path):
                try:
                    vectors[path] = job.result()
                except HaulcamError as error:
                    raise ValueError(str(error).removeprefix(f"{path}: ")) from error
            advance(len(vectors))
    return vectors


def _count(samples: Iterable[Sample], classes: list[str]) -> dict[str, int]:
    counts: Counter[int | None] = Counter()
    for sample in samples:
        counts.update([*sample.class_id.tolist(), *(crowd.class_id for crowd in sample.crowds)])
    return {name: counts[number] for number, name in enumerate(classes) if counts[number]}


def _count_keypoints(sets: Sequence[Dataset]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for one in sets:
        details = (d for samples in one.splits.values() for s in samples for d in s.details)
        if points := [d.keypoints[:, 0] for d in details if d.keypoints is not None]:
            labelled = np.isfinite(points).sum(axis=0).tolist()
            counts.update(dict(zip(one.keypoint_names, labelled, strict=True)))
    return dict(counts)


def _near_duplicates(dataset: Dataset, vectors: dict[Path, Floats]) -> list[NearDuplicate]:
    places = [(sample.path, name) for name, own in dataset.splits.items() for sample in own]
    rows = np.array([vectors[path] for path, _ in places])
    side = np.array([SPLITS.index(name) for _, name in places], int)
    pairs = sorted(lookalikes.copies_across(rows, side), key=lambda pair: -pair[2])
    named = [(printable(path), name) for path, name in places]
    return [NearDuplicate(*named[a], *named[b], round(alike, 3)) for a, b, alike in pairs]


def _advice(splits: dict[str, Split]) -> Iterable[str]:
    if "train" not in splits:
        yield "There is no train split, so this can only score a model."
        return
    train = splits["train"].objects
    used = dict.fromkeys(name for split in splits.values() for name in split.objects)
    if few := [f"{name} ({train.get(name, 0)})" for name in used if train.get(name, 0) < FEW]:
        yield f"Too few objects to learn from: {', '.join(few)}."
    most = max(train.values(), default=0)
    if rare := [name for name, count in train.items() if FEW <= count < most / 10]:
        yield f"Over ten times rarer than the commonest class: {', '.join(rare)}."
    for name, split in splits.items():
        if absent := [one for one in train if one not in split.objects]:
            yield f"The {name} split cannot score {', '.join(absent)}, as it has none."
