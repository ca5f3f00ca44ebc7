"""Choosing the frames on which the detector runs."""

from collections.abc import Sequence
from math import inf

from device.gate import Gate
from device.track import Track
from device.tuning import Pace
from haulcam.arrays import Pixels

SECOND_LOOK_S = 0.5
"""After the last change, one more look: the frame that showed it may have been blurred."""
EAGER_S = 1.0
"""How long a change that shows no animal is followed at the full rate."""


class Pacer:
    """Never while nothing happens, seldom while animals rest, and in full when they move."""

    def __init__(self, pace: Pace, watched: Pixels) -> None:
        self._pace = pace
        self._gate = Gate(watched)
        self._ran_s = -inf
        self._due_s = inf
        self._fruitless_since_s = inf
        self._changed = False
        self._settled = False
        """Whether there are animals, and all lie still: any change is then a hand at first."""

    def wants(self, detail: Pixels, time_s: float) -> bool:
        """Whether the detector should see this frame."""
        pace = self._pace
        relaxed = self._settled or time_s - self._fruitless_since_s > EAGER_S
        if time_s - self._ran_s < (pace.search_s if relaxed else pace.busy_s):
            return False
        self._changed = self._gate.changed(detail)
        if self._changed or time_s >= self._due_s:
            return True
        return time_s - self._ran_s >= pace.wary_s and self._gate.changed(detail, wary=True)

    def ran(self, detail: Pixels, time_s: float, tracks: Sequence[Track], waiting: bool) -> None:
        """Note what a run of the detector left in the tracker."""
        self._gate.remember(detail, time_s, empty=not tracks)
        self._ran_s = time_s
        unsettled = any(track.misses or not (track.confirmed and track.resting) for track in tracks)
        self._settled = bool(tracks) and not unsettled
        if unsettled:
            # A doubtful object that just lies there must not keep the detector running.
            stale = all(track.resting and time_s - track.first_s > 3 for track in tracks)
            wait_s = SECOND_LOOK_S if stale else 0
        elif self._changed or waiting:
            wait_s = SECOND_LOOK_S
        else:
            wait_s = self._pace.rest_s if tracks else inf
        self._due_s = time_s + wait_s
        fruitless = self._changed and not tracks
        self._fruitless_since_s = min(self._fruitless_since_s, time_s) if fruitless else inf
