"""Mask AP, with pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

from pycocotools import mask as rle
from pycocotools.cocoeval import COCOeval

from device.examiner import Examiner
from device.frame import Frame
from haulcam.arrays import Floats, Size
from haulcam.detections import Detections
from haulcam.stages import Outline
from trainer.box_scores import coco_of
from trainer.dataset import Sample
from trainer.stages.specimens import Specimen

LOWEST_SCORE = 0.02
"""Fainter boxes add next to nothing to the score, and each costs a run of the network."""


class MaskTally:
    """Gathers true and found outlines, picture by picture."""

    def __init__(self, examiner: Examiner, classes: list[str]) -> None:
        self._examiner, self._classes = examiner, classes
        self._outlined = [c for s in examiner.stages if isinstance(s, Outline) for c in s.classes]
        self._truth: list[dict[str, Any]] = []
        self._claims: list[dict[str, Any]] = []
        self._sizes: list[Size] = []
        self._most = 100

    def add(
        self, frame: Frame, sample: Sample, specimens: Sequence[Specimen], found: Detections
    ) -> None:
        """What is found where an object has only a box counts neither way."""
        if not self._outlined or (len(sample.xyxy) and not any(s.has_outline for s in specimens)):
            return
        self._sizes.append(frame.size)
        self._most = max(self._most, 3 * len(specimens))
        for one in specimens:
            polygons = one.detail.outline if one.has_outline else [_corners(one.xyxy)]
            self._truth += self._entry(one.class_name, polygons, iscrowd=int(not one.has_outline))
        for crowd in sample.crowds:
            for number, name in enumerate(self._classes):
                if crowd.class_id in (None, number):
                    self._truth += self._entry(name, [_corners(crowd.xyxy)], iscrowd=1)
        found = found[found.score >= LOWEST_SCORE]
        for xyxy, number, score in zip(found.xyxy, found.class_id, found.score, strict=True):
            name = self._classes[number]
            if outline := self._examiner.examine(frame, xyxy * (frame.size * 2), name).outline:
                self._claims += self._entry(name, [outline.xy / frame.size], score=float(score))

    def scores(self) -> dict[str, float]:
        """Percentages, or nothing if no outline is labelled."""
        objects = sum(not one["iscrowd"] for one in self._truth)
        if not objects:
            return {}
        with contextlib.redirect_stdout(io.StringIO()):
            sets = [coco_of(one, len(self._sizes), len(self._classes))
                    for one in (self._truth, self._claims)]  # fmt: skip
            for coco in sets:
                for number, (width, height) in enumerate(self._sizes):
                    coco.imgs[number].update(width=width, height=height)
            run = COCOeval(*sets, "segm")
            run.params.areaRng, run.params.maxDets = [[0, 1e12]], [self._most]
            run.evaluate()
            run.accumulate()
        average = run.eval["precision"][..., 0, 0].mean(axis=1)  # by IoU and class; -1 if absent
        average = 100 * average[:, average[0] >= 0].mean(axis=1)
        values = {"AP50": average[0], "AP75": average[5], "AP50_95": average.mean()}
        return {"objects": objects} | {name: round(float(v), 2) for name, v in values.items()}

    def _entry(
        self, class_name: str, polygons: Sequence[Floats], iscrowd: int = 0, score: float = 1
    ) -> list[dict[str, Any]]:
        """The annotation in the latest picture, unless its class has no outlines."""
        width, height = size = self._sizes[-1]
        flat = [(polygon * size).ravel().tolist() for polygon in polygons if len(polygon) > 2]
        if class_name not in self._outlined or not flat:
            return []
        mask = rle.merge(rle.frPyObjects(flat, height, width))
        return [{"image_id": len(self._sizes) - 1, "category_id": self._classes.index(class_name),
                 "segmentation": mask, "area": float(rle.area(mask)), "iscrowd": iscrowd,
                 "score": score}]  # fmt: skip


def _corners(xyxy: Floats) -> Floats:
    return xyxy[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
