"""Scoring a detector's boxes against labels, with pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from device.detector import Detector
from device.frame import RgbFrame
from device.pictures import read_picture
from haulcam.arrays import Floats, Ints
from haulcam.errors import HaulcamError
from trainer.dataset import Sample

LOWEST_SCORE = 0.003


class BoxScores(Struct, rename={"map50": "mAP50", "map75": "mAP75", "map": "mAP50_95"}):
    """Percentages. Precision, recall and F1 are at IoU 0.5 and the bundle's threshold."""

    images: int
    objects: int
    map50: float
    map75: float
    map: float
    precision: float
    recall: float
    f1: float
    best_threshold: float
    """The middle of the score thresholds that give nearly the best F1 on these pictures."""
    ap50_by_class: dict[str, float]


def score_boxes(detector: Detector, samples: Sequence[Sample]) -> BoxScores:
    """Run `detector` over `samples`, whose classes must be numbered as the detector's are."""
    truth: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for image, sample in enumerate(samples):
        frame = RgbFrame(read_picture(sample.path))
        boxes = detector.detect(frame, LOWEST_SCORE)
        labels = sample.xyxy * (frame.size * 2)
        truth += _annotations(image, labels, sample.class_id, np.ones(len(labels)))
        found += _annotations(image, boxes.xyxy, boxes.class_id, boxes.score)
    if not truth:
        raise HaulcamError("these pictures have no labelled object of the model's classes")
    classes = detector.manifest.classes
    with contextlib.redirect_stdout(io.StringIO()):
        sets = [_coco(annotations, len(samples), len(classes)) for annotations in (truth, found)]
        run = COCOeval(*sets, "bbox")
        run.params.areaRng, run.params.maxDets = [[0, 1e12]], [100]
        run.evaluate()
        run.accumulate()
    average = run.eval["precision"][..., 0, 0].mean(axis=1)  # IoU threshold by class; -1 if absent
    present = average[0] >= 0
    images = [image for image in run.evalImgs if image]
    scores = np.concatenate([image["dtScores"] for image in images])
    hits = np.concatenate([image["dtMatches"][0] > 0 for image in images])

    def at(threshold: float) -> tuple[float, float, float]:
        kept, right = int((scores >= threshold).sum()), int(hits[scores >= threshold].sum())
        return right / max(kept, 1), right / len(truth), 2 * right / (kept + len(truth))

    thresholds = np.arange(0.2, 0.65, 0.05)
    f1 = np.array([at(threshold)[2] for threshold in thresholds])
    precisions = average[0, present].mean(), average[5, present].mean(), average[:, present].mean()
    map50, map75, mean, precision, recall, f = (
        _percent(value) for value in (*precisions, *at(detector.manifest.thresholds.score))
    )
    best = round(float(np.median(thresholds[f1 >= f1.max() - 0.01])), 3)
    by_class = {classes[c]: _percent(average[0, c]) for c in np.flatnonzero(present)}
    return BoxScores(
        len(samples), len(truth), map50, map75, mean, precision, recall, f, best, by_class
    )


def _percent(share: float) -> float:
    return round(100 * float(share), 2)


def _annotations(image: int, xyxy: Floats, class_id: Ints, score: Floats) -> list[dict[str, Any]]:
    return [
        {"image_id": image, "category_id": category, "bbox": [x1, y1, x2 - x1, y2 - y1],
         "area": (x2 - x1) * (y2 - y1), "score": confidence, "iscrowd": 0}
        for (x1, y1, x2, y2), category, confidence
        in zip(xyxy.tolist(), class_id.tolist(), score.tolist(), strict=True)
    ]  # fmt: skip


def _coco(annotations: list[dict[str, Any]], images: int, classes: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        "annotations": [{**one, "id": number} for number, one in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
