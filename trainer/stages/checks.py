"""Scoring one stage by itself, on labelled boxes: how training compares int8 with float."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from device.cropping import mapped, window
from device.examiner import Examiner
from device.frame import RgbFrame
from device.pictures import read_picture
from device.readings import Reading, decide
from haulcam.arrays import Floats, Size
from haulcam.stages import UNKNOWN, AnyStage, Attribute, Outline, Points
from trainer.stages.specimens import Specimen, mask_of

NEAR = 0.05
"""A point is right within this share of its box's longer side."""


class AttributeScores(Struct):
    """Percentages of all animals, but for the last, which is of those that got an answer."""

    animals: int
    right: float
    wrong: float
    unknown: float
    right_when_answered: float | None


def measure_name(stage: AnyStage) -> str:
    return {Points: "near", Outline: "IoU", Attribute: "right"}[type(stage)]


def read_all(
    examiner: Examiner, stage: AnyStage, specimens: Sequence[Specimen]
) -> Iterator[tuple[Reading, Size]]:
    """What the stages say of each specimen, and the size of its picture."""
    for path, together in groupby(specimens, lambda one: one.path):
        frame = RgbFrame(read_picture(path))
        for one in together:
            class_name = one.class_name if one.class_name in stage.classes else stage.classes[0]
            yield examiner.examine(frame, one.xyxy * (frame.size * 2), class_name), frame.size


def score_stage(examiner: Examiner, specimens: Sequence[Specimen]) -> float:
    """For an examiner of one stage, the percentage that `measure_name` names."""
    (stage,) = examiner.stages
    marks = []
    for one, (reading, size) in zip(specimens, read_all(examiner, stage, specimens), strict=True):
        if isinstance(stage, Attribute):
            likeliest = stage.values[reading.chances[stage.name].argmax()]
            marks.append(float(likeliest == one.attributes[stage.name]))
        elif isinstance(stage, Points):
            found = np.vstack([point.xy for point in reading.points.values()])
            errors = np.hypot(*(found - np.multiply(one.detail.keypoints, size)).T)  # type: ignore[arg-type]
            reach = NEAR * ((one.xyxy[2:] - one.xyxy[:2]) * size).max()
            marks.append(float(np.mean(errors[np.isfinite(errors)] < reach)))
        else:
            marks.append(_overlap(stage, one, reading.outline.xy / size) if reading.outline else 0)
    return round(100 * float(np.mean(marks)), 2)


def answers_by_animal(
    stage: Attribute, specimens: Sequence[Specimen], readings: Sequence[Reading]
) -> list[tuple[str, str]]:
    """Each animal's true value, and the answer that all its readings come to."""
    together = defaultdict(list)
    for one, reading in zip(specimens, readings, strict=True):
        together[one.animal, one.attributes[stage.name]].append(reading)
    return [(truth, decide(stage, own).value) for (_, truth), own in together.items()]


def score_answers(answers: Sequence[tuple[str, str]]) -> AttributeScores:
    right = sum(truth == answer for truth, answer in answers)
    unknown = sum(answer == UNKNOWN for _, answer in answers)
    counts = right, len(answers) - right - unknown, unknown
    shares = [round(100 * count / len(answers), 2) for count in counts]
    answered = round(100 * right / (len(answers) - unknown), 2) if unknown < len(answers) else None
    return AttributeScores(len(answers), shares[0], shares[1], shares[2], answered)


def _overlap(stage: Outline, specimen: Specimen, found: Floats) -> float:
    into_crop = np.linalg.inv(window(specimen.xyxy, stage))
    one, other = (
        mask_of([mapped(polygon, into_crop) for polygon in polygons], 256)
        for polygons in (specimen.detail.outline, [found])
    )
    return int(np.count_nonzero(one & other)) / max(int(np.count_nonzero(one | other)), 1)
