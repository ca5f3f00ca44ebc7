"""What a detector got wrong at its threshold: picture by picture, and as a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haulcam.arrays import Bools, Ints
from haulcam.detections import Detections, area, intersection, iou
from trainer.dataset import Sample

NOTHING = -1


@dataclass(frozen=True, eq=False)
class Pairing:
    """One picture's boxes, each paired with a labelled object of any class, or with `NOTHING`."""

    sample: Sample
    found: Detections
    partner: Ints

    @property
    def true_class(self) -> Ints:
        """For each box found."""
        return np.asarray(np.append(self.sample.class_id, NOTHING)[self.partner])

    @property
    def missed(self) -> Bools:
        """For each labelled object."""
        return ~np.isin(np.arange(len(self.sample.xyxy)), self.partner)

    @property
    def wrong(self) -> Bools:
        """For each box found: whether it is false, or of the wrong class."""
        return np.asarray(self.true_class != self.found.class_id)

    @property
    def badness(self) -> tuple[int, float]:
        """The number of mistakes, then how sure of them the detector was."""
        return int(self.missed.sum() + self.wrong.sum()), float(self.found.score[self.wrong].sum())


def pair(sample: Sample, found: Detections, threshold: float) -> Pairing:
    """Best box first, as mAP does; what is left over may then pair with another class."""
    order = np.argsort(-found.score, kind="stable")
    found = found[order[found.score[order] >= threshold]]
    overlap = iou(found.xyxy, sample.xyxy)
    partner = np.full(len(found), NOTHING)
    for allowed in (found.class_id[:, None] == sample.class_id, np.ones(overlap.shape, bool)):
        for row in np.flatnonzero(partner == NOTHING):
            candidates = overlap[row] * allowed[row]
            if candidates.max(initial=0) >= 0.5:
                partner[row] = candidates.argmax()
                overlap[:, partner[row]] = 0
    excused = np.zeros(len(found), bool)
    for crowd in sample.crowds:
        inside = intersection(found.xyxy, crowd.xyxy[None])[:, 0] >= area(found.xyxy) / 2
        excused |= inside & (crowd.class_id is None or found.class_id == crowd.class_id)
    kept = (partner != NOTHING) | ~excused
    return Pairing(sample, found[kept], partner[kept])


def confusion(pairings: Sequence[Pairing], classes: int) -> Ints:
    """Counts by labelled class (rows) and class found; the last row and column are for nothing."""
    matrix = np.zeros((classes + 1, classes + 1), int)
    for one in pairings:
        np.add.at(matrix, (one.true_class, one.found.class_id), 1)
        np.add.at(matrix[:, NOTHING], one.sample.class_id[one.missed], 1)
    return matrix
