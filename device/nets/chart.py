"""The holes of one survey, and which of them each new box is."""

from collections.abc import Iterable

import numpy as np

from device.nets.hole import Hole
from device.nets.odometer import Move
from haulcam.arrays import Floats, Size
from haulcam.detections import Detections, area, intersection, iou

MAX_HOLES = 200
"""Beyond this, those seen longest ago are forgotten."""
SHARED = 0.4
"""A box and a hole are one if this share of the smaller lies in the other."""
PART = 0.7
SOMEWHAT_ALIKE, ALIKE, VERY_ALIKE = 0.3, 0.45, 0.6
"""How closely a hole must resemble an earlier one: near where that one has failed to show, near
its expected place, or far from it."""
NEAR, FAR = 0.1, 0.5
"""In lengths of the picture."""
MAX_GROWTH = 1.7


class Chart:
    def __init__(self, size: Size, min_score: float) -> None:
        self.holes: list[Hole] = []
        self._size, self._min_score = size, min_score

    def follow(self, move: Move, step_s: float) -> float:
        """Move every hole with the camera; give how far the middle of the picture has moved."""
        middle = np.array([*self._size, 2]) / 2
        travel_px = float(np.linalg.norm(move.matrix @ middle - middle))
        for hole in self.holes:
            hole.follow(move, step_s, travel_px)
        self.settle(one for one in self.holes if one.lost or not one.share_in_view)
        return travel_px

    def settle(self, holes: Iterable[Hole]) -> None:
        """Judge holes that may not be seen again, by what has been seen of them."""
        for hole in holes:
            hole.confirmed = hole.confirmed or hole.is_proven(self._min_score, last_chance=True)

    def update(self, found: Detections, frame: int, time_s: float, clear: bool) -> list[Hole]:
        """Take one look's boxes, and give the holes that it saw. Only a `clear` look can miss."""
        pairs = self._pairs(found.xyxy)
        for row, hole in pairs.items():
            hole.see(found.xyxy[row], found.class_scores[row], frame, time_s)
        seen = list(pairs.values())
        boxes = np.reshape([hole.xyxy for hole in seen], (-1, 4))

        def is_part(xyxy: Floats) -> bool:
            return bool((intersection(xyxy[None], boxes) > PART * area(xyxy)).any())

        for hole in self.holes:
            if clear and hole.seen_s < time_s and hole.share_in_view > 0.9:
                hole.miss()
        # A long tear may come into view as two holes.
        self.holes = [
            hole
            for hole in self.holes
            if hole in seen or hole.reported or not (hole.given_up or is_part(hole.xyxy))
        ]
        for row, (xyxy, scores) in enumerate(zip(found.xyxy, found.class_scores, strict=True)):
            if row not in pairs and scores.max() >= self._min_score and not is_part(xyxy):
                hole = Hole(xyxy, len(scores), self._size, frame, time_s)
                hole.see(xyxy, scores, frame, time_s)
                self.holes.append(hole)
                seen.append(hole)
        for hole in seen:
            hole.confirmed |= hole.is_proven(self._min_score)
        if len(self.holes) > MAX_HOLES:
            self.holes = sorted(self.holes, key=lambda hole: hole.seen_s)[-MAX_HOLES:]
        return seen

    def recognise(self, hole: Hole) -> bool:
        """If a new hole is an earlier one whose place was lost, join it to that one."""
        before = (one for one in self.holes if one.reported and one.seen_s < hole.first_s)
        likeness = {earlier: self._likeness(earlier, hole) for earlier in before}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is None or likeness[best] < 0:
            return False
        # Every hole that was lost at the same time is off by as much.
        shift = np.tile(hole.middle - best.middle, 2)
        for other in self.holes:
            if other.seen_s < hole.first_s:
                other.xyxy = other.xyxy + shift * min(1, other.doubt_px / (best.doubt_px + 1e-6))
        best.resume(hole)
        self.holes.remove(hole)
        return True

    def _likeness(self, earlier: Hole, hole: Hole) -> float:
        """Above 0 if the two are one."""
        off_px = float(np.linalg.norm(earlier.middle - hole.middle)) - hole.length / 2
        # A hole that was never seen whole may be any amount larger.
        grown = earlier.seen_whole and hole.length > MAX_GROWTH * earlier.length
        shrunk = hole.seen_whole and earlier.length > MAX_GROWTH * hole.length
        if (
            off_px >= earlier.doubt_px
            or grown
            or shrunk
            or not (earlier.portrait and hole.portrait)
        ):
            return -1
        off = off_px / max(self._size)
        needed = float(np.interp(off, (NEAR, FAR), (ALIKE, VERY_ALIKE)))
        if earlier.misses and off < NEAR:
            needed = SOMEWHAT_ALIKE
        return earlier.portrait.resembles(hole.portrait) - needed

    def _pairs(self, xyxy: Floats) -> dict[int, Hole]:
        """The hole of each box that lies where one is expected."""
        holes = [hole for hole in self.holes if hole.share_in_view and not hole.lost]
        expected = np.reshape([hole.visible for hole in holes], (-1, 4))
        smaller = np.minimum(area(xyxy)[:, None], area(expected))
        fit = iou(xyxy, expected) * (intersection(xyxy, expected) > SHARED * smaller)
        pairs = {}
        while fit.any():
            row, column = np.unravel_index(fit.argmax(), fit.shape)
            pairs[int(row)] = holes[column]
            fit[row], fit[:, column] = 0, 0
        return pairs
