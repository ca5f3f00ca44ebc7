"""One animal's track: a constant-velocity Kalman filter, and the evidence for its class.

Plain floats, not arrays: on numbers this few, numpy's overhead is most of the cost.
"""

from collections.abc import Sequence
from math import hypot, inf, log
from typing import NamedTuple

from device.tuning import Motion
from haulcam.arrays import Size

RESTING_SPEED = 0.5
"""Lengths a second."""
OUTLINE_S = 5.0
"""A box that stays smaller for this long is the animal's new shape."""
EDGE = 0.02
"""A box within this share of the picture from a side is cut off by it."""


class Sighting(NamedTuple):
    """One box, in the form that the tracker compares."""

    x: float
    y: float
    width: float
    height: float
    score: float
    class_id: int
    class_scores: Sequence[float]

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        x, y, width, height = self[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def share_inside(self, other: "Sighting") -> float:
        """How much of this box lies in `other`."""
        across = min((self.width + other.width) / 2 - abs(self.x - other.x), other.width)
        down = min((self.height + other.height) / 2 - abs(self.y - other.y), other.height)
        return min(max(across, 0) / self.width, 1) * min(max(down, 0) / self.height, 1)

    def size_change(self, other: "Sighting") -> float:
        """0 for boxes of one size; about 1 when one is twice as wide and as high."""
        return log(self.width / other.width) ** 2 + log(self.height / other.height) ** 2


class Track:
    """Both axes have the same noise, so they share one covariance of three numbers."""

    def __init__(
        self, number: int, seen: Sighting, frame: int, time_s: float, motion: Motion, size: Size
    ) -> None:
        self.number = number
        self.first, self.first_frame, self.first_s = seen, frame, time_s
        self.last, self.last_frame, self.last_s = seen, frame, time_s
        self.outline, self._outline_s = seen, time_s
        """Its last whole box. While a hand lies across it, the boxes are smaller than this."""
        self.evidence = list(seen.class_scores)
        self.hits = 1
        self.peak = seen.score
        self.proof_s = 0.0
        self.confirmed = False
        self.misses = 0
        """Runs of the detector since it was last seen."""
        self.unseen_s = 0.0
        self.patience_s = inf
        """How long it may stay unseen; lowered by what is learnt while it is missing."""
        self.path: list[tuple[int, Sighting]] | None = None
        self._motion, self._size = motion, size
        self._min_length = motion.min_length * hypot(*size)
        self.length = max((seen.width + seen.height) / 2, self._min_length)
        self.x, self.y, self.vx, self.vy = seen.x, seen.y, 0.0, 0.0
        self.spread = self._place_var = (motion.box_noise * self.length) ** 2
        """The variance of where its next box will be, along each axis."""
        self._cross_var, self._speed_var = 0.0, (motion.entry_speed * self.length) ** 2

    @property
    def class_id(self) -> int:
        return self.evidence.index(max(self.evidence))

    @property
    def score(self) -> float:
        return max(self.evidence) / self.hits

    @property
    def resting(self) -> bool:
        return self.hits > 1 and hypot(self.vx, self.vy) < RESTING_SPEED * self.length

    @property
    def leaving(self) -> bool:
        """Whether it was last seen near a side of the picture, heading out."""
        return self._heads_out(self.last, self.vx, self.vy)

    @property
    def entered(self) -> bool:
        """Whether a young track came in over a side of the picture."""
        return self._heads_out(self.first, -self.vx, -self.vy)

    def class_cost(self, class_id: int) -> float:
        """The share of its evidence against a class. A plain sum would grow with its age."""
        return 1 - self.evidence[class_id] / sum(self.evidence)

    def predict(self, step_s: float) -> None:
        """Move on by `step_s`."""
        motion = self._motion
        if step_s > motion.coast_s and not self.misses and self.resting:
            step_s = 0.1  # the gate saw nothing move in the meantime
        coast_s = min(step_s, max(0, motion.coast_s - self.unseen_s)) if self.misses else step_s
        self.unseen_s += step_s
        self.x += self.vx * coast_s
        self.y += self.vy * coast_s
        drift = (motion.agility * self.length) ** 2 * step_s
        self._place_var += step_s * (2 * self._cross_var + step_s * (self._speed_var + drift / 3))
        self._cross_var += step_s * (self._speed_var + drift / 2)
        self._speed_var += drift
        limit = (motion.max_spread * self.length) ** 2
        self.spread = min(self._place_var + (motion.box_noise * self.length) ** 2, limit)

    def correct(self, seen: Sighting, frame: int, time_s: float) -> None:
        """Take a box as this animal's."""
        total = self._place_var + (self._motion.box_noise * self.length) ** 2
        place_gain, speed_gain = self._place_var / total, self._cross_var / total
        dx, dy = seen.x - self.x, seen.y - self.y
        if self.unseen_s > self._motion.coast_s:  # it was not carried along all the way
            self.vx = (seen.x - self.last.x) / self.unseen_s
            self.vy = (seen.y - self.last.y) / self.unseen_s
        else:
            self.vx += speed_gain * dx
            self.vy += speed_gain * dy
        self.x += place_gain * dx
        self.y += place_gain * dy
        self._speed_var -= speed_gain * self._cross_var
        self._cross_var *= 1 - place_gain
        self._place_var *= 1 - place_gain
        # A box shrinks when the animal is half hidden, so the length is slow to follow it down.
        self.length = max((seen.width + seen.height) / 2, 0.85 * self.length, self._min_length)
        self._add_evidence(seen.class_scores)
        self.hits += 1
        self.peak = max(self.peak, seen.score)
        self.last = seen
        whole = self.outline
        if (
            seen.width * seen.height > 0.9 * whole.width * whole.height
            or time_s - self._outline_s > OUTLINE_S
            or seen.share_inside(whole) < 0.8
        ):
            self.outline, self._outline_s = seen, time_s
        self.stay(frame, time_s)
        if self.path is not None:
            self.path.append((frame, seen))

    def stay(self, frame: int, time_s: float) -> None:
        """Note that it is still in view."""
        self.last_frame, self.last_s = frame, time_s
        self.misses, self.unseen_s, self.patience_s = 0, 0.0, inf

    def succeed(self, earlier: "Track") -> None:
        """Become the continuation of a track that was lost."""
        self.number = earlier.number
        self.first, self.first_frame = earlier.first, earlier.first_frame
        self.first_s = earlier.first_s
        self._add_evidence(earlier.evidence)
        self.hits += earlier.hits
        self.proof_s += earlier.proof_s
        self.peak = max(self.peak, earlier.peak)
        self.confirmed = earlier.confirmed
        if self.path is not None and earlier.path is not None:
            self.path = earlier.path + self.path

    def _add_evidence(self, scores: Sequence[float]) -> None:
        self.evidence = [a + b for a, b in zip(self.evidence, scores, strict=True)]

    def _heads_out(self, box: Sighting, vx: float, vy: float) -> bool:
        for centre, side, speed, extent in zip(
            box[:2], box[2:4], (vx, vy), self._size, strict=True
        ):
            room = extent - centre if speed > 0 else centre
            reach = side / 2 + EDGE * extent + abs(speed) * 0.05
            if abs(speed) > RESTING_SPEED * self.length and room < min(reach, extent / 4):
                return True
        return False
