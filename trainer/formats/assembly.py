"""From a reading to a data set: classes numbered, and all in fractions of the upright picture."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from haulcam.arrays import Floats
from trainer.dataset import Crowd, Dataset, Detail, Sample, case_twins
from trainer.formats.orientation import Canvas, canvases
from trainer.formats.problems import Problems
from trainer.formats.reading import EVERY_CLASS, MOST_KEYPOINTS, UNLABELLED, Label, Page, Reading

SLACK = 0.05
"""How far past the picture a coordinate may lie, since labelling tools overshoot a little."""


def assemble(reading: Reading, path: Path, unsplit: str) -> Dataset:
    """`unsplit` is where the pictures go if the files name no split at all."""
    pages = sorted(reading.pages.values(), key=lambda page: page.picture.parts)
    labels = [label for page in pages for label in page.labels]
    names = sorted({label.name for label in labels})
    reading.declare(names, (name for label in labels for name in label.keypoints))
    classes = [name for name in reading.classes if name != EVERY_CLASS]
    points = reading.keypoint_names
    if len(points) > MOST_KEYPOINTS:
        reading.problems.fault(path, None, f"has more than {MOST_KEYPOINTS} kinds of keypoint")
        return Dataset(classes)
    for first, name in case_twins(names):
        advice = f"if they are one, give --map {first}={name}"
        reading.problems.warn(path, None, f"has both {first!r} and {name!r}; {advice}")
    numbers = {name: number for number, name in enumerate(classes)}
    splits = defaultdict(list)
    split_of = _splits(pages, unsplit, reading.problems)
    for page, canvas in canvases(pages, reading.problems):
        sample = _sample(page, canvas, numbers, points, reading.problems)
        splits[split_of[page.picture]].append(sample)
    crowded = [page.picture for page in pages if any(label.crowd for label in page.labels)]
    message = "has a crowd or an ignored region, which is neither learnt nor scored"
    reading.problems.warn_of_all(crowded, message)
    return Dataset(classes, splits["train"], splits["val"], splits["test"], points)


def _splits(pages: list[Page], unsplit: str, problems: Problems) -> dict[Path, str]:
    """One split for each picture, since what is trained on can judge nothing."""
    named = {page.picture: {split for split in page.splits if split} for page in pages}
    if not any(named.values()):
        return dict.fromkeys(named, unsplit)
    spare = any(splits <= {"train"} for splits in named.values())
    order = ("test", "val", "train") if spare else ("train", "test", "val")
    chosen = {p: min(splits, key=order.index, default="train") for p, splits in named.items()}
    if twice := [picture for picture, splits in named.items() if len(splits) > 1]:
        problems.warn_of_all(twice, f"is in two splits, and is kept only in {chosen[twice[0]]}")
    return chosen


def _sample(
    page: Page, canvas: Canvas, numbers: dict[str, int], points: list[str], problems: Problems
) -> Sample:
    corners = canvas.fractions(np.reshape([label.corners for label in page.labels], (-1, 2, 2)))
    boxes = np.sort(corners, axis=1).reshape(-1, 4)
    objects: list[Label] = []
    xyxy, crowds = [], []
    seen: dict[tuple[object, ...], int] = {}
    for label, whole, box in zip(
        page.labels, boxes.tolist(), boxes.clip(0, 1).tolist(), strict=True
    ):
        if not (box[2] > box[0] and box[3] > box[1]):  # tools save a stray click as a box
            problems.warn(page.file, label.line, "left out a box with no area in the picture")
            continue
        if not page.in_fractions and max(label.corners) <= 1 and min(canvas.size) > 32:
            problems.fault(page.file, label.line, "coordinates must be pixels, not fractions")
            continue
        if min(whole) < -SLACK or max(whole) > 1 + SLACK:
            problems.warn(page.file, label.line, "cut a box that reaches well past the picture")
        if (key := (label.name, *box)) in seen:
            problems.warn(page.file, label.line, f"repeats the box of line {seen[key]}")
        seen[key] = label.line
        if label.crowd:
            crowds.append(Crowd(np.array(box), numbers.get(label.name)))
        else:
            objects.append(label)
            xyxy.append(box)
    details: tuple[Detail, ...] = ()
    if any(label.outline or label.keypoints or label.attributes for label in objects):
        details = tuple(_detail(label, canvas, points) for label in objects)
    class_id = np.array([numbers[label.name] for label in objects], int)
    return Sample(page.picture, np.reshape(xyxy, (-1, 4)), class_id, details, tuple(crowds))


def _detail(label: Label, canvas: Canvas, points: list[str]) -> Detail:
    outline = tuple(canvas.fractions(polygon).clip(0, 1) for polygon in label.outline)
    keypoints: Floats | None = None
    if label.keypoints:
        places = [label.keypoints.get(name, UNLABELLED) for name in points]
        keypoints = canvas.fractions(np.array(places))
    return Detail(outline, keypoints, label.attributes)
