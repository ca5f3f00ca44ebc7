"""Short dives, and a detector that knows their holes."""

from functools import cache

import numpy as np

from device.nets.hole import Hole
from device.nets.survey import Survey
from device.simulator.nets.dive import Dive
from haulcam.detections import Detections, area, iou
from haulcam.settings import Counting
from tests.device.scenes import Oracle

SIZE = (480, 270)
HOLES = 3


@cache
def filmed(seed):
    dive = Dive(seed, HOLES, SIZE)
    return dive, list(dive)


def true_boxes(dive, index):
    return np.array([np.r_[one.min(axis=0), one.max(axis=0)] for one in dive.outlines(index)])


def boxes_in_view(dive, index):
    """As a good detector has them: none through sediment, and none of a sliver."""
    whole = true_boxes(dive, index)
    seen = np.clip(whole, 0, dive.size * 2)
    clouded = dive.clouded_s[0] - 0.1 < index / dive.fps < dive.clouded_s[1] + 0.1
    return seen[(area(seen) > 0.3 * area(whole)) & (not clouded)]


def survey_of(boxes_of, score=0.9, **settings):
    def detect(index):
        xyxy = np.reshape(boxes_of(index), (-1, 4)).astype(float)
        return Detections(xyxy, np.full((len(xyxy), 1), score))

    return Survey(Oracle(["damage"], detect), Counting(**settings))


def holes_found(survey, frames):
    events = [event for frame in frames for event in survey.step(frame)] + survey.finish()
    return [event for event in events if isinstance(event, Hole)]


def which(dive, index, xyxy):
    """The true hole that a box in a frame is, or None."""
    overlaps = iou(np.array([xyxy]), np.clip(true_boxes(dive, index), 0, dive.size * 2))[0]
    return int(overlaps.argmax()) if overlaps.max() > 0.3 else None
