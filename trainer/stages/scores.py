"""Scoring a bundle's second stages end to end, on the boxes that its own detector finds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any

import msgspec
import numpy as np

from device.detector import Detector
from device.examiner import Examiner
from device.frame import RgbFrame
from device.pictures import read_picture
from device.readings import Reading, decide
from device.shapes import midline, path_length, polygon_area
from haulcam.arrays import Floats, Size
from haulcam.bundle import Bundle
from haulcam.detections import Detections
from haulcam.errors import HaulcamError
from haulcam.stages import BODY_LENGTH, Attribute, Outline, Points
from trainer.dataset import Sample
from trainer.mistakes import NOTHING, pair
from trainer.stages import checks, folders
from trainer.stages.mask_scores import MaskTally
from trainer.stages.specimens import Specimen, specimens_of

FEW_POINTS = 6
"""With more, only neighbours in the labels' order are scored as spans."""


def score_stages(
    bundle: Bundle, samples: Sequence[Sample], found: Sequence[Detections], point_names: list[str]
) -> dict[str, Any]:
    """Scores by subject, for each stage whose kind of label `samples` have.

    `found` holds each sample's detections in fractions of the picture, faint ones included.
    """
    manifest = bundle.manifest
    if not (manifest.stages and any(sample.details for sample in samples)):
        return {}
    examiner = Examiner(bundle)
    masks = MaskTally(examiner, manifest.classes)
    errors: dict[str, list[float]] = defaultdict(list)
    spans: dict[str, list[float]] = defaultdict(list)
    answers: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for sample, boxes in zip(samples, found, strict=True):
        frame = RgbFrame(read_picture(sample.path))
        specimens = specimens_of([sample], manifest.classes)
        masks.add(frame, sample, specimens, boxes)
        pairing = pair(sample, boxes, manifest.thresholds.score)
        rows = {partner: row for row, partner in enumerate(pairing.partner) if partner != NOTHING}
        for number, specimen in enumerate(specimens):
            reading = Reading()
            if (row := rows.get(number)) is not None:
                class_name = manifest.classes[pairing.found.class_id[row]]
                reading = examiner.examine(frame, pairing.found.xyxy[row] * (frame.size * 2),
                                           class_name)  # fmt: skip
            for stage in (one for one in manifest.stages if specimen.class_name in one.classes):
                if not isinstance(stage, Attribute):
                    for name, true in _sizes(stage, specimen, frame.size, point_names).items():
                        errors[name].append(_error(reading, name, true))
                elif truth := specimen.attributes.get(stage.name):
                    answers[stage.name].append((truth, decide(stage, [reading]).value))
                if isinstance(stage, Points):
                    labelled = _points(stage, specimen, frame.size, point_names)
                    for name, error in _span_errors(reading, labelled):
                        spans[name].append(error)
    scores = {
        "masks": masks.scores(),
        "measurements": {name: _summary(np.array(own)) for name, own in errors.items()},
        "spans": {name: _summary(np.array(own)) for name, own in spans.items()},
        "attributes": {name: checks.score_answers(own) for name, own in answers.items()},
    }
    return {subject: msgspec.to_builtins(own) for subject, own in scores.items() if own}


def score_sorted(bundle: Bundle, sorted_pictures: folders.Sorted) -> dict[str, Any]:
    """Score the attribute whose values name these folders: by animal, and by single picture."""
    attributes = [stage for stage in bundle.manifest.stages if isinstance(stage, Attribute)]
    fitting = [a for a in attributes if folders.values_of(sorted_pictures, a.name) <= set(a.values)]
    if len(fitting) != 1:
        names = ", ".join(folder.name for folder in list(sorted_pictures)[:4])
        raise HaulcamError(
            f"no label files here, and the model has {'more than one' if fitting else 'no'} "
            f"attribute whose values are the folders' names ({names})"
        )
    (stage,) = fitting
    specimens = folders.find_specimens(sorted_pictures, stage.name, Detector.from_bundle(bundle))
    if not specimens:
        raise HaulcamError(f"none of these pictures has a known {stage.name}")
    readings = [reading for reading, _ in checks.read_all(Examiner(bundle), stage, specimens)]
    singly = [one._replace(animal=str(one.path)) for one in specimens]
    by_animal, by_picture = (
        msgspec.to_builtins(checks.score_answers(checks.answers_by_animal(stage, own, readings)))
        for own in (specimens, singly)
    )
    by_picture = {"pictures": by_picture.pop("animals"), **by_picture}
    return {"attributes": {stage.name: {**by_animal, "singly": by_picture}}}


def _sizes(
    stage: Points | Outline, specimen: Specimen, size: Size, point_names: list[str]
) -> dict[str, float]:
    """The true value of each of the stage's measurements that is labelled, in pixels."""
    detail = specimen.detail
    if isinstance(stage, Outline):
        if not specimen.has_outline or len(detail.outline) > 1:
            return {}
        polygon = detail.outline[0] * size
        sizes = {BODY_LENGTH: path_length(midline(polygon)), "area": polygon_area(polygon)}
    else:
        points = _points(stage, specimen, size, point_names)
        sizes = {
            one.name: path_length(np.array([points[name] for name in one.points]))
            for one in stage.measurements
            if specimen.class_name in one.classes and points.keys() >= set(one.points)
        }
    return {name: value for name, value in sizes.items() if value > 0}  # NaN is not


def _points(stage: Points, specimen: Specimen, size: Size, names: list[str]) -> dict[str, Floats]:
    """Labels whose points are called otherwise, or only numbered, are matched by their order."""
    if specimen.detail.keypoints is None:
        return {}
    by_order = len(names) == len(stage.points) and not set(names) & set(stage.points)
    named = zip(stage.points if by_order else names, specimen.detail.keypoints * size, strict=True)
    return {name: xy for name, xy in named if name in stage.points}


def _span_errors(reading: Reading, labelled: dict[str, Floats]) -> Iterator[tuple[str, float]]:
    """The error that a measurement between each two points would have, named or not."""
    for ends in combinations(labelled, 2) if len(labelled) <= FEW_POINTS else pairwise(labelled):
        if (true := path_length(np.array([labelled[name] for name in ends]))) > 0:
            found = [p.xy for name in ends if (p := reading.points.get(name)) and p.sure]
            length = path_length(np.vstack(found)) if len(found) == 2 else np.inf
            yield ",".join(ends), 100 * (length / true - 1)


def _error(reading: Reading, name: str, true: float) -> float:
    """As a signed percentage; infinite for an animal that was not found or not measured."""
    trace = reading.paths.get(name, reading.outline if name == "area" else None)
    if trace is None or not trace.sure:
        return np.inf
    return 100 * ((trace.length_px if name in reading.paths else polygon_area(trace.xy)) / true - 1)


def _summary(errors: Floats) -> dict[str, float | None]:
    measured = errors[np.isfinite(errors)]

    def median(values: Floats) -> float | None:
        middle = float(np.median(values)) if len(values) else np.inf
        return round(middle, 2) if np.isfinite(middle) else None

    return {
        "animals": len(errors),
        "not_measured": round(100 * (1 - len(measured) / len(errors)), 2),
        "median_error": median(np.abs(measured)),
        "median_error_of_all": median(np.abs(errors)),
        "bias": median(measured),
    }
