"""A scene as a script: who is where at each moment, and how it is lit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from device.cropping import mapped
from device.frame import RgbFrame
from device.pictures import size_of
from device.simulator.canvas import Anatomy, Point, clouds, paste, placement, relight, veil
from haulcam.arrays import Bools, Floats, Pixels, Size
from haulcam.detections import Detections, area


@dataclass(frozen=True)
class Actor:
    """An animal or a prop, moving in straight lines between its marks."""

    sprite: Pixels
    length_px: float
    marks: Floats
    """Rows of time in seconds, x, y and angle in degrees."""
    species: str | None = None
    """None for a prop."""
    caught: bool = True
    """False for a pass through the view that ends with the animal swimming back out."""
    anatomy: Anatomy | None = None

    def pose(self, time_s: float) -> tuple[Point, float, float] | None:
        """Its centre, length and angle, as `paste` takes them; None while it is off stage."""
        times = self.marks[:, 0]
        if not times[0] <= time_s <= times[-1]:
            return None
        x, y, angle = (np.interp(time_s, times, row) for row in self.marks[:, 1:].T)
        return (x, y), self.length_px, angle

    def covers(self, xy: Floats, time_s: float) -> Bools:
        """Which of these points of the picture lie under it."""
        if not (pose := self.pose(time_s)):
            return np.zeros(len(xy), bool)
        own = mapped(xy, cv2.invertAffineTransform(placement(self.sprite, *pose))).astype(int)
        x, y = np.clip(own + 1, 0, np.add(size_of(self.sprite), 1)).T
        return np.asarray(np.pad(self.sprite[..., 3], 1)[y, x] > 127)


@dataclass(frozen=True)
class Passage:
    """One animal of a scene's truth."""

    species: str
    first_frame: int
    last_frame: int


@dataclass
class Scene:
    """Draws any of its frames on demand; the same seed always gives the same pixels."""

    seed: int
    fps: float
    classes: list[str]
    backdrop: Pixels
    actors: list[Actor]
    duration_s: float
    sediment_s: list[tuple[float, float]] = field(default_factory=list)
    """When each cloud of sediment starts and ends."""

    @property
    def size(self) -> Size:
        return size_of(self.backdrop)

    def __len__(self) -> int:
        return int(self.duration_s * self.fps)

    def __iter__(self) -> Iterator[RgbFrame]:
        for index in range(len(self)):
            yield RgbFrame(self.draw(index)[0], index, index / self.fps)

    @property
    def truth(self) -> list[Passage]:
        """The animals that a perfect counter would report, in order of arrival."""
        passages = [
            Passage(actor.species, *(int(t * self.fps) for t in actor.marks[[0, -1], 0]))
            for actor in self.actors
            if actor.species and actor.caught
        ]
        return sorted(passages, key=lambda passage: passage.first_frame)

    def draw(self, index: int) -> tuple[Pixels, Detections]:
        """A frame, and the boxes of the animals that are at least a quarter in view."""
        return self._draw(index)[:2]

    def draw_in_detail(self, index: int) -> tuple[Pixels, Detections, list[Anatomy]]:
        """As `draw`, with as much of each boxed animal's anatomy as is in sight."""
        picture, labels, numbers = self._draw(index)
        return picture, labels, [self._in_sight(number, index / self.fps) for number in numbers]

    def _in_sight(self, number: int, time_s: float) -> Anatomy:
        actor, *above = self.actors[number:]
        pose, anatomy = actor.pose(time_s), actor.anatomy
        if not pose or not anatomy or anatomy.outline is None:
            return Anatomy(None, {}, {})
        matrix = placement(actor.sprite, *pose)

        def clear(xy: Floats) -> bool:
            inside = ((xy > 0) & (xy < self.size)).all()
            return bool(inside) and not any(other.covers(xy, time_s).any() for other in above)

        outline = mapped(anatomy.outline, matrix)
        points = {name: mapped(xy, matrix) for name, xy in anatomy.points.items()}
        points = {name: xy for name, xy in points.items() if clear(xy[None])}
        return Anatomy(outline if clear(outline) else None, points, anatomy.attributes)

    def _draw(self, index: int) -> tuple[Pixels, Detections, list[int]]:
        picture = self.backdrop.copy()
        boxes, class_ids, numbers = [], [], []
        for number, actor in enumerate(self.actors):
            if pose := actor.pose(index / self.fps):
                whole = paste(picture, actor.sprite, *pose)
                seen = np.clip(whole, 0, self.size * 2)
                if actor.species and area(seen) > area(whole) / 4:
                    boxes.append(seen)
                    class_ids.append(self.classes.index(actor.species))
                    numbers.append(number)
        labels = Detections(np.reshape(boxes, (-1, 4)), np.eye(len(self.classes))[class_ids])
        return self._weather(picture, index), labels, numbers

    def _weather(self, picture: Pixels, index: int) -> Pixels:
        """Sun and shade as the boat rolls, sediment, and the engine's vibration."""
        time_s = index / self.fps
        roll = round(16 + 15 * np.sin(time_s * 1.1))
        cloud = 1 + 0.25 * np.tanh(4 * np.sin(time_s / 5 + self.seed))
        picture = relight(picture, cloud * (0.75 + 0.3 * self._patches[:, roll : roll + 96]))
        for start_s, end_s in self.sediment_s:
            if start_s < time_s < end_s:
                thickness = 1.4 * np.sin(np.pi * (time_s - start_s) / (end_s - start_s))
                billows = np.roll(self._patches, index, axis=0)
                picture = veil(picture, min(thickness, 1) * (0.9 + 0.15 * billows), (150, 130, 95))
        shake = np.random.default_rng([self.seed, index]).integers(0, 3, 2)
        padded = cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        return padded[shake[0] :, shake[1] :][: self.size[1], : self.size[0]].copy()

    @cached_property
    def _patches(self) -> Floats:
        return clouds(np.random.default_rng(self.seed), (128, 54), 4)
