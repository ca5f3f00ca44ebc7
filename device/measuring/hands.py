"""Noticing a hand on an animal. A hand has an arm, which comes from a side of the picture."""

from collections.abc import Sequence
from math import ceil, inf

import cv2
import numpy as np

from device.track import Sighting
from haulcam.arrays import Pixels, Size

LEARN_EVERY_S = 0.25
STEP_WHEN_EMPTY, STEP_WHEN_BUSY = 6, 1
"""How far a cell of the bare table follows the view each time: a passing arm leaves little."""
STRANGE = 14
"""A cell of a glance this far from the bare table has something on it."""
HALO = 2
"""Cells round an animal in which its own shadow and contrast show."""
LEAST_ARM = 16
"""Cells."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Hands:
    """Works on the `detail` of glances, in which light hardly matters."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._bare: Pixels | None = None
        self._learnt_s = -inf

    def learn(self, detail: Pixels, animals: Sequence[Sighting], time_s: float) -> None:
        """Follow the median of each cell in which no animal lies."""
        if self._bare is None:
            self._bare = detail.copy()
        elif time_s - self._learnt_s >= LEARN_EVERY_S:
            step = STEP_WHEN_BUSY if animals else STEP_WHEN_EMPTY
            nearer = np.clip(detail, cv2.subtract(self._bare, step), cv2.add(self._bare, step))  # type: ignore[call-overload]
            cv2.copyTo(nearer, 1 - self._mask(animals, detail, 0), self._bare)
            self._learnt_s = time_s

    def touch(self, detail: Pixels, animals: Sequence[Sighting], seen: Sighting) -> bool:
        """Whether something large that is no animal joins `seen` to a side of the picture."""
        if self._bare is None:
            return False
        strange = (cv2.absdiff(detail, self._bare) > STRANGE).astype(np.uint8)
        # An even sleeve shows only at its edges, so those are joined; specks then go.
        strange = cv2.morphologyEx(strange, cv2.MORPH_CLOSE, _NEIGHBOURS)
        strange = cv2.morphologyEx(strange, cv2.MORPH_OPEN, _NEIGHBOURS)
        strange[self._mask(animals, detail, HALO) > 0] = 0
        _, pieces = cv2.connectedComponents(strange)
        sides = np.concatenate([pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]])
        beside = pieces[self._mask([seen], detail, HALO + 1) > 0]
        arms = set(sides.tolist()).intersection(beside.tolist()) - {0}
        return any(np.count_nonzero(pieces == arm) >= LEAST_ARM for arm in arms)

    def _mask(self, animals: Sequence[Sighting], detail: Pixels, margin: int) -> Pixels:
        mask, scale = np.zeros_like(detail), detail.shape[1] / self._size[0]
        for seen in animals:
            left, top, right, bottom = (value * scale for value in seen.xyxy)
            rows = slice(max(int(top) - margin, 0), ceil(bottom) + margin)
            mask[rows, max(int(left) - margin, 0) : ceil(right) + margin] = 1
        return mask
