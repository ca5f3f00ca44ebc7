"""Ways to feed the pipeline without a network: boxes by hand, or a scene's own truth."""

from collections import Counter

import numpy as np

from device.frame import RgbFrame
from device.pipeline import Passage, Pipeline
from device.simulator import props
from device.simulator.animals import ANIMALS
from device.simulator.scene import Actor, Scene
from device.tracker import Tracker
from device.tuning import PROFILES
from haulcam.bundle import Distances, Input, Manifest
from haulcam.detections import Detections
from haulcam.settings import Counting

SIZE = (640, 360)


def boxes(*objects, classes=1):
    """Detections from (x, y) centres, each optionally followed by a side, score and class."""
    rows = [(*one, *(60, 0.9, 0)[len(one) - 2 :]) for one in objects]
    xyxy = [(x - s / 2, y - s / 2, x + s / 2, y + s / 2) for x, y, s, _, _ in rows]
    scores = [np.eye(classes)[int(class_id)] * score for *_, score, class_id in rows]
    return Detections(np.reshape(xyxy, (-1, 4)), np.reshape(scores, (-1, classes)))


def tracks(profile, frames, fps):
    """The confirmed tracks of a list of detections; None stands for a frame that is skipped."""
    tracker = Tracker(PROFILES[profile], SIZE, 0.4)
    ended = []
    for index, found in enumerate(frames):
        if found is not None:
            ended += tracker.update(found, index, index / fps)
    return ended + tracker.finish()


class Oracle:
    """A perfect detector, whose boxes come from a function of the frame's index."""

    def __init__(self, classes, labels):
        self.manifest = Manifest(
            name="oracle", arch="none", classes=classes, input=Input(32, 32),
            decoding=Distances("boxes", "scores"),
        )  # fmt: skip
        self._labels = labels

    def detect(self, frame, min_score=None):
        return self._labels(frame.index)


def oracle_for(scene):
    return Oracle(scene.classes, lambda index: scene.draw(index)[1])


def passages(detector, frames, **settings):
    events = Pipeline(detector, Counting(**settings)).run(frames)
    return [event for event in events if isinstance(event, Passage) and event.counted]


def count_boxes(frames, profile, fps=15, **settings):
    """Run the counting rule on detections made by hand."""
    picture = props.board(np.random.default_rng(0), SIZE)
    stream = (RgbFrame(picture, index, index / fps) for index in range(len(frames)))
    oracle = Oracle(["animal"], frames.__getitem__)
    return passages(oracle, stream, profile=profile, gate=False, **settings)


def species(animals):
    return Counter(animal.species for animal in animals)


def lying(kind, start_s, end_s, x=320, seed=0, length=280):
    """An animal that slides in from above, lies still, and slides out below."""
    marks = [(start_s, x, -150, 10), (start_s + 0.4, x, 180, 10), (end_s - 0.4, x, 180, 10),
             (end_s, x, 510, 10)]  # fmt: skip
    return Actor(ANIMALS[kind](np.random.default_rng(seed)), length, np.array(marks), kind)


def table_with(*actors, duration_s, fps=10):
    board = props.board(np.random.default_rng(3), SIZE)
    return Scene(3, fps, ["crab", "lobster"], board, list(actors), duration_s)
