"""Scoring a detector's boxes against labels, with pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from device.detector import Detector
from device.photograph import Photograph
from haulcam.arrays import Floats, Ints
from haulcam.detections import Detections
from haulcam.errors import HaulcamError
from trainer.dataset import Sample

LOWEST_SCORE = 0.003
THRESHOLDS = np.concatenate([np.arange(0.01, 0.095, 0.01), np.arange(0.1, 0.96, 0.025)]).round(3)
USUAL_THRESHOLDS = 0.2, 0.6
"""Preferred wherever they do as well as any: footage at sea scores lower than validation does."""
RECALLS = np.linspace(0, 1, 101)


class Scores(Struct, rename={"map50": "mAP50", "map75": "mAP75", "map": "mAP50_95"}):
    """Percentages. All but the mAPs are at IoU 0.5 and the bundle's threshold."""

    objects: int
    map50: float
    map75: float
    map: float
    precision: float
    recall: float
    f1: float
    mean_iou: float
    """As Darknet has it: over all boxes found, a false one counting as 0."""


class BoxScores(Scores):
    """Over all classes, and for each that has labelled objects."""

    images: int
    best_threshold: float
    """The middle of the score thresholds that give nearly the best F1 on these pictures."""
    ap50_by_class: dict[str, float]
    classes: dict[str, Scores]


class Scoring(NamedTuple):
    scores: BoxScores
    precisions: dict[str, Floats]
    """Each class's precision at each of `RECALLS`, at IoU 0.5."""


def score_boxes(detector: Detector, samples: Sequence[Sample]) -> BoxScores:
    """Run `detector` over `samples`, whose classes must be numbered as the detector's are."""
    found = [find_boxes(detector, sample) for sample in samples]
    manifest = detector.manifest
    return score_found(found, samples, manifest.classes, manifest.thresholds.score).scores


def find_boxes(detector: Detector, sample: Sample) -> Detections:
    """Even the faintest detections, in fractions of the picture as the labels are."""
    frame = Photograph(sample.path)
    boxes = detector.detect(frame, LOWEST_SCORE)
    return Detections(boxes.xyxy / (frame.size * 2), boxes.class_scores)


def score_found(
    found: Sequence[Detections], samples: Sequence[Sample], classes: list[str], threshold: float
) -> Scoring:
    """Score what `find_boxes` found in each sample."""
    labelled = np.concatenate([np.empty(0, int), *(sample.class_id for sample in samples)])
    objects = np.bincount(labelled, minlength=len(classes))
    if not objects.any():
        raise HaulcamError("these pictures have no labelled object of the model's classes")
    run = _match(found, samples, len(classes))
    curves = run.eval["precision"][..., 0, 0]  # by IoU threshold, recall and class
    class_id, score, overlap = _outcomes(run)

    def scores_of(chosen: Sequence[int], boxes: Floats) -> Scores:
        true, kept, right = int(objects[chosen].sum()), max(len(boxes), 1), np.count_nonzero(boxes)
        average = curves[..., chosen].mean(axis=(1, 2))
        f1 = 2 * right / (len(boxes) + true)
        shares = average[0], average[5], average.mean(), right / kept, right / true, f1
        return Scores(true, *(round(100 * float(s), 2) for s in (*shares, boxes.sum() / kept)))

    present, sure = np.flatnonzero(objects).tolist(), score >= threshold
    each = {classes[c]: scores_of([c], overlap[sure & (class_id == c)]) for c in present}
    whole = scores_of(present, overlap[sure])
    scores = BoxScores(
        **{name: getattr(whole, name) for name in whole.__struct_fields__},
        images=len(samples),
        best_threshold=_best_threshold(score, overlap, whole.objects),
        ap50_by_class={name: one.map50 for name, one in each.items()},
        classes=each,
    )
    return Scoring(scores, {classes[c]: curves[0, :, c] for c in present})


def _best_threshold(score: Floats, overlap: Floats, objects: int) -> float:
    kept = [overlap[score >= threshold] for threshold in THRESHOLDS]
    f1 = np.array([2 * np.count_nonzero(boxes) / (len(boxes) + objects) for boxes in kept])
    good: Floats = THRESHOLDS[f1 >= 0.99 * f1.max()]
    usual = good[(good >= USUAL_THRESHOLDS[0]) & (good <= USUAL_THRESHOLDS[1])]
    good = usual if len(usual) else good
    return float(good[len(good) // 2])


def _match(found: Sequence[Detections], samples: Sequence[Sample], classes: int) -> COCOeval:
    truth: list[dict[str, Any]] = []
    claims: list[dict[str, Any]] = []
    for image, (boxes, sample) in enumerate(zip(found, samples, strict=True)):
        claims += _annotations(image, boxes.xyxy, boxes.class_id, boxes.score)
        truth += _annotations(image, sample.xyxy, sample.class_id, np.ones(len(sample.xyxy)))
        for crowd in sample.crowds:
            ids = np.arange(classes) if crowd.class_id is None else np.array([crowd.class_id])
            regions = _annotations(image, np.tile(crowd.xyxy, (len(ids), 1)), ids, ids)
            truth += [{**region, "iscrowd": 1} for region in regions]
    # COCO's 100 boxes a picture would cap the recall on a crowded deck.
    most = max(100, 3 * max(len(sample.xyxy) for sample in samples))
    with contextlib.redirect_stdout(io.StringIO()):
        run = COCOeval(*(coco_of(one, len(samples), classes) for one in (truth, claims)), "bbox")
        run.params.areaRng, run.params.maxDets = [[0, 1e12]], [most]
        run.evaluate()
        run.accumulate()
    return run


def _outcomes(run: COCOeval) -> tuple[Ints, Floats, Floats]:
    """Each box's class, score and IoU with its object (0 if false), leaving out those in crowds."""
    rows = []
    for one in filter(None, run.evalImgs):
        key = one["image_id"], one["category_id"]
        column = {label["id"]: number for number, label in enumerate(run._gts[key])}
        for row, (score, partner) in enumerate(
            zip(one["dtScores"], one["dtMatches"][0], strict=True)
        ):
            if not one["dtIgnore"][0, row]:
                rows.append((key[1], score, run.ious[key][row, column[partner]] if partner else 0))
    class_id, scores, overlap = np.reshape(rows, (-1, 3)).T
    return class_id, scores, overlap


def _annotations(image: int, xyxy: Floats, class_id: Ints, score: Floats) -> list[dict[str, Any]]:
    return [
        {"image_id": image, "category_id": category, "bbox": [x1, y1, x2 - x1, y2 - y1],
         "area": (x2 - x1) * (y2 - y1), "score": confidence, "iscrowd": 0}
        for (x1, y1, x2, y2), category, confidence
        in zip(xyxy.tolist(), class_id.tolist(), score.tolist(), strict=True)
    ]  # fmt: skip


def coco_of(annotations: list[dict[str, Any]], images: int, classes: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        "annotations": [{**one, "id": number} for number, one in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
