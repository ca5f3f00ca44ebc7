"""The few frames of one animal that are worth examining, and why the others are not."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf

from device.examiner import Crop
from device.readings import Reading
from device.track import EDGE, Sighting, Track
from haulcam.arrays import Size

CUT_OFF, COVERED, UNSTEADY = "cut off", "covered", "unsteady"
BEST, SPARES = 3, 3
SPARE_EVERY_S = 0.7
BETTER = 1.03
"""A frame must be this much better than one that is kept, to be worth cutting."""
MOST_SHARED = 0.15
"""Of its box, with other animals' boxes. Neighbours that do not touch share the corners."""
LEAST_WHOLE = 0.8
"""Of the area of the box that it had a moment ago."""
MOST_RESIZED = 0.02
"""As `Sighting.size_change` gives it, between two frames: about a tenth along both sides."""


@dataclass
class Look:
    crop: Crop
    quality: float
    readings: dict[str, Reading] = field(default_factory=dict)
    """By the species as which it was read."""


def flaw_of(track: Track, before: Sighting | None, others: Sequence[Sighting], size: Size) -> str:
    """What keeps the track's newest box from being measured, as far as boxes can tell."""
    seen, whole = track.last, track.outline
    left, top, right, bottom = seen.xyxy
    if min(left / size[0], top / size[1], 1 - right / size[0], 1 - bottom / size[1]) < EDGE / 4:
        return CUT_OFF
    if sum(seen.share_inside(other) for other in others) > MOST_SHARED:
        return COVERED
    if seen.width * seen.height < LEAST_WHOLE * whole.width * whole.height:
        return COVERED
    return UNSTEADY if before is None or seen.size_change(before) > MOST_RESIZED else ""


class Looks:
    """Holds at most `BEST` and `SPARES` crops, however long the animal stays."""

    def __init__(self) -> None:
        self.best: list[Look] = []
        """Clear frames."""
        self.spares: deque[Look] = deque(maxlen=SPARES)
        """The latest others in which it is whole and alone: it may be turned over to be sexed."""
        self._flaws: Counter[str] = Counter()
        self._cut_s = -inf

    @property
    def flaw(self) -> str:
        """What most often kept it from being measured."""
        return max(self._flaws, key=self._flaws.__getitem__, default=UNSTEADY)

    def note(self, flaw: str) -> None:
        self._flaws[flaw] += 1

    def offer(self, seen: Sighting, cut: Callable[[], Crop], time_s: float) -> None:
        """Keep a clear frame if it is among the best. What covers an animal shrinks its box."""
        quality = seen.score * seen.width * seen.height
        if len(self.best) < BEST or quality > BETTER * self.best[-1].quality:
            looks = [*self.best, Look(cut(), quality)]
            self.best = sorted(looks, key=lambda look: -look.quality)[:BEST]
            self._cut_s = time_s

    def offer_spare(self, cut: Callable[[], Crop], time_s: float) -> None:
        if time_s - self._cut_s >= SPARE_EVERY_S:
            self.spares.append(Look(cut(), 0))
            self._cut_s = time_s
