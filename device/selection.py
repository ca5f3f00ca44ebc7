"""Picking the frames of a video that are worth labelling."""

from collections import deque
from collections.abc import Iterable, Iterator
from math import inf

import numpy as np

from device.frame import Frame
from device.gate import Gate
from device.glance import glance_at, glance_size
from device.pictures import fitted
from device.sharpness import sharpness
from haulcam.arrays import Pixels

QUIET_S = 1.5
"""This long without a change ends an event."""
SETTLING_S = 0.2
"""Frames just after a change are candidates too: they are the ones free of motion blur."""
REMEMBERED = 40


def select_frames(frames: Iterable[Frame], every_s: float) -> Iterator[tuple[int, Frame]]:
    """Yield (event, frame): the sharpest of each `every_s` of change, unless it is a repeat."""
    chosen: deque[Gate] = deque(maxlen=REMEMBERED)
    numbers: dict[int, int] = {}
    for event, frame, detail in _sharpest(frames, every_s):
        if all(earlier.changed(detail) for earlier in chosen):
            chosen.append(_gate_on(frame, detail))
            yield numbers.setdefault(event, len(numbers) + 1), frame


def _sharpest(frames: Iterable[Frame], every_s: float) -> Iterator[tuple[int, Frame, Pixels]]:
    gate = None
    event, changed_s, opened_s = 0, -inf, 0.0
    best: tuple[int, Frame, Pixels] | None = None
    best_sharpness = 0.0
    for frame in frames:
        detail = glance_at(frame, glance_size(frame.size)).detail
        if best and frame.time_s - opened_s >= every_s:
            yield best
            best = None
        if gate is None or gate.changed(detail):
            gate = gate or _gate_on(frame, detail)
            gate.remember(detail, frame.time_s, empty=False)
            event += frame.time_s - changed_s > QUIET_S
            changed_s = frame.time_s
        if frame.time_s - changed_s <= SETTLING_S:
            value = sharpness(frame.grey(fitted(frame.size, (480, 480))))
            opened_s = opened_s if best else frame.time_s
            if best is None or value > best_sharpness:
                best, best_sharpness = (event, frame, detail), value
    if best:
        yield best


def _gate_on(frame: Frame, detail: Pixels) -> Gate:
    gate = Gate(np.full_like(detail, 255))
    gate.remember(detail, frame.time_s, empty=False)
    return gate
