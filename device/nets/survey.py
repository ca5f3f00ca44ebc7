"""The core of the `net` profile: frames in, holes out. Like `Pipeline`, it has no edges."""

from math import inf

import numpy as np

from device.examiner import Examiner
from device.frame import Frame
from device.glance import glance_at, glance_size
from device.nets.chart import Chart
from device.nets.hole import Hole
from device.nets.odometer import STILL, Odometer
from device.nets.portrait import portray
from device.pictures import fitted
from device.pipeline import Finder
from device.sharpness import sharpness
from device.visibility import Stretch, Visibility
from device.zones import Zones
from haulcam.arrays import Floats, Size
from haulcam.detections import area, iou
from haulcam.profiles import ProfileName
from haulcam.settings import Counting

NEW_NET = 0.18
"""The share of the picture that must be new for the detector to run: about five looks at all."""
CONFIRMING_S, ADRIFT_S, RESTING_S = 0.09, 0.3, 1.5
"""Between looks while a hole is in doubt, while the motion is not seen, and at the longest."""
EAGER_S = 1.0
"""How long a doubtful hole keeps the detector busy."""
WEAK = 0.4
"""Boxes down to this share of the threshold are still a known hole's."""
PATIENCE_S = 3.0
"""How long a confirmed hole may wait to be seen whole before it is reported as cut off."""
REPORT_VIEWS = 3
"""Whole views that a hole's first size is taken from."""
EARLY_VIEWS, BETTER = 5, 1.15
"""A hole is measured in its first few views, and later only in one that is this much better."""

Event = Hole | Stretch


class Survey:
    """Reports each hole once. A reported hole goes on learning from later views of it."""

    profile: ProfileName = "net"
    max_gap_s = 0.0
    """The motion is followed through every frame."""
    measurer = None

    def __init__(
        self, detector: Finder, counting: Counting, examiner: Examiner | None = None
    ) -> None:
        self.detector = detector
        self.frames_detected = 0
        self.lengths_passed = 0.0
        """How far the camera was seen to move, in lengths of the picture."""
        self.began_s = 0.0
        self.adrift_s = 0.0
        """For how long no netting could be followed."""
        self._counting, self._examiner = counting, examiner
        self._min_score = counting.min_score or detector.manifest.thresholds.score
        self._zones = Zones(counting, self.profile)
        self._time_s: float | None = None
        self._since_look: Floats = STILL

    @property
    def tracks(self) -> list[Hole]:
        """The holes in view."""
        holes = [] if self._time_s is None else self._chart.holes
        return [hole for hole in holes if hole.share_in_view and not hole.missing]

    def step(self, frame: Frame) -> list[Event]:
        """Take the next frame; return the holes that it settles, and a stretch that it ends."""
        if self._time_s is None:
            self._time_s = self.began_s = frame.time_s
            self._begin(frame)
        time_s, step_s = frame.time_s, frame.time_s - self._time_s
        self._time_s = time_s
        stretch = self.visibility.update(glance_at(frame, glance_size(frame.size)), time_s, True)
        move = self._odometer.step(frame)
        travel_px = self._chart.follow(move, step_s)
        self.lengths_passed += move.seen * travel_px / max(frame.size)
        self.adrift_s += (not move.seen) * step_s
        self._since_look = move.matrix @ self._since_look
        if not self._counting.gate or self._wants_look(frame, move.seen):
            self._look(frame, move.seen)
        for hole in self._chart.holes:
            if move.seen and not hole.misses and hole.share_in_view > 0.5:
                hole.last_frame, hole.last_s = frame.index, time_s
        ripe = [
            hole
            for hole in self._unreported()
            if (hole.seen_whole and hole.views >= REPORT_VIEWS)
            or not hole.share_in_view
            or hole.lost
            or time_s - hole.first_s > PATIENCE_S
        ]
        return [*filter(None, [stretch]), *self._report(ripe)]

    def finish(self) -> list[Event]:
        """End the stream. The survey can then take another, of any size."""
        if self._time_s is None:
            return []
        self._chart.settle(self._chart.holes)
        stretch, self._time_s = self.visibility.cut(self._time_s), None
        return [*self._report(self._unreported()), stretch]

    def _begin(self, frame: Frame) -> None:
        self.visibility = Visibility(frame.time_s)
        self._odometer = Odometer(frame.size, self._zones)
        self._chart = Chart(frame.size, self._min_score)
        self._since_look, self._looked_s = STILL, -inf

    def _wants_look(self, frame: Frame, followed: bool) -> bool:
        doubtful = (not h.reported and frame.time_s - h.first_s < EAGER_S for h in self.tracks)
        wait_s = CONFIRMING_S if any(doubtful) else RESTING_S if followed else ADRIFT_S
        waited = frame.time_s - self._looked_s >= wait_s
        return waited or new_share(self._since_look, frame.size) >= NEW_NET

    def _look(self, frame: Frame, clear: bool) -> None:
        self.frames_detected += 1
        self._since_look, self._looked_s = STILL, frame.time_s
        found = self.detector.detect(frame, WEAK * self._min_score)
        found = found[~self._zones.ignores(found.xyxy, frame.size)]
        seen = self._chart.update(found, frame.index, frame.time_s, clear)
        crisp = sharpness(frame.grey(fitted(frame.size, (480, 480)))) + 1 if seen else 0
        for hole in seen:
            xyxy = hole.visible
            whole = not hole.cut_sides(xyxy).any()
            quality = hole.latest_score * (crisp if whole else float(area(xyxy)))
            better = (whole, quality) > (hole.seen_whole, BETTER * hole.quality)
            if hole.hits > 1 and (better or (whole and hole.views < EARLY_VIEWS)):
                name = self.detector.manifest.classes[hole.class_id]
                hole.keep(portray(frame, xyxy, name, self._examiner), quality, whole)

    def _unreported(self) -> list[Hole]:
        return [hole for hole in self._chart.holes if hole.confirmed and not hole.reported]

    def _report(self, holes: list[Hole]) -> list[Hole]:
        new = [hole for hole in holes if not self._chart.recognise(hole)]
        for hole in new:
            hole.reported = True
        return new


def new_share(matrix: Floats, size: Size) -> float:
    """How much of a picture differs from the one that `matrix` maps onto it, closing in too."""
    now = np.array([(0, 0), (size[0], 0), size, (0, size[1])])
    then = now @ matrix[:2, :2].T + matrix[:2, 2]
    boxes = (np.r_[one.min(axis=0), one.max(axis=0)][None] for one in (now, then))
    overlap = float(iou(*boxes).item())
    return (1 - overlap) / (1 + overlap)
