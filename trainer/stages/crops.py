"""Training crops: turned any way, boxed as loosely as a detector does it, and sometimes covered."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from device.cropping import cut, levelled, mapped, window, without_colour
from device.pictures import read_picture, size_of
from device.shapes import folded
from device.simulator import props
from haulcam.arrays import Floats, Pixels
from haulcam.detections import iou
from haulcam.stages import Attribute, Outline, Points
from trainer.augmentations import Dice
from trainer.feeder import Batch
from trainer.photometry import degrade
from trainer.stages.courses import Course, animals_by_value
from trainer.stages.specimens import Specimen, mask_of

STRIDE = 8
MASK_CELLS, POINT_CELLS = 4, 2
"""Each cell of the network's grid answers for this many finer ones, across and down."""
COVERED_SHARE = 0.12
IN_LINE = 0.08
"""Points that spread this much less across a line than along it lie on that line."""
CACHE_BYTES = 2**30
_CIRCLE = np.array([(np.cos(a), np.sin(a)) for a in np.linspace(0, 2 * np.pi, 16, endpoint=False)])


class Crops:
    """An endless supply of one course's examples."""

    def __init__(self, course: Course, rng: Generator) -> None:
        self._stage, self._specimens, self._rng = course.stage, course.train, rng
        self._cumulative = np.cumsum(_weights(course))
        self._mirrors = not isinstance(course.stage, Points) or lie_in_line(course.train)
        self._hands = [props.hand(rng) for _ in range(12)]
        self._smallest: dict[Path, Floats] = {}
        for one in sorted(course.train, key=lambda one: -np.ptp(one.xyxy.reshape(2, 2), 0).max()):
            self._smallest[one.path] = one.xyxy[2:] - one.xyxy[:2]
        self._pictures: dict[Path, Pixels] = {}
        self._room = CACHE_BYTES

    def batch(self, size: int, done: float) -> Batch:
        drawn = np.searchsorted(self._cumulative, self._rng.random(size) * self._cumulative[-1])
        strength = 1.0 if done < 0.8 else 0.5
        crops, truths = zip(
            *(self.example(self._specimens[n], strength) for n in drawn), strict=True
        )
        shown = [levelled(crop, self._stage.grey) for crop in crops]
        return np.array(shown), np.array(truths, np.float32)

    def example(self, specimen: Specimen, strength: float) -> tuple[Pixels, Floats]:
        """A crop, and the truth that the stage's loss expects."""
        stage, rng = self._stage, self._rng
        picture = self._picture(specimen.path)
        in_pixels = np.diag([*size_of(picture), 1.0])
        turn = self._turn()
        box = self._loosened(_bounds(mapped(_hull(specimen), turn @ in_pixels)), strength)
        place = np.linalg.inv(turn) @ window(box, stage)
        rgb = cut(picture, place, stage.side)
        if isinstance(stage, Attribute):
            truth = np.array(stage.values) == specimen.attributes[stage.name]
            return self._tinted(degrade(rgb, Dice(rng, strength=0.5 * strength))), truth
        into_crop = np.linalg.inv(place) @ in_pixels
        cover = self._cover(rgb) if rng.random() < COVERED_SHARE else np.zeros((1, 1), np.uint8)
        truth = (_point_truth if isinstance(stage, Points) else self._mask_truth)(
            specimen, into_crop, cover
        )
        return degrade(rgb, Dice(rng, strength=0.5 * strength)), truth

    def _picture(self, path: Path) -> Pixels:
        """No finer than its smallest animal needs."""
        if path in self._pictures:
            return self._pictures[path]
        rgb = read_picture(path)
        scale = 1.25 * self._stage.side / (self._smallest[path] * size_of(rgb)).max()
        if scale < 0.7:
            size = [max(1, round(side * scale)) for side in size_of(rgb)]
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        if self._room > 0:
            self._pictures[path] = rgb
            self._room -= rgb.nbytes
        return rgb

    def _turn(self) -> Floats:
        """Labelled boxes stay exact only in quarter turns, so those come more often."""
        rng = self._rng
        angle = np.pi / 2 * (rng.integers(4) if rng.random() < 0.3 else rng.uniform(0, 4))
        flip = -1 if self._mirrors and rng.random() < 0.5 else 1
        return np.asarray(_rotation(angle) @ np.diag([flip, 1, 1]))

    def _loosened(self, box: Floats, strength: float) -> Floats:
        rng, sides = self._rng, np.tile(box[2:] - box[:2], 2)
        if isinstance(self._stage, Attribute):  # an animal's size in its crop must tell nothing
            box = box + sides * (1, 1, -1, -1) * rng.uniform(-0.08, 0.12) * strength
        error = (0.05 * sides + 0.015 * sides.max()) * rng.choice([0.5, 1, 1.6])
        return np.asarray(box + np.clip(rng.normal(0, error), -0.25 * sides, 0.25 * sides))

    def _tinted(self, rgb: Pixels) -> Pixels:
        """Among a few animals, colour often goes with an attribute by chance."""
        chance = self._rng.random()
        if chance < 0.3:
            return without_colour(rgb)
        return rgb[..., self._rng.permutation(3)] if chance < 0.5 else rgb

    def _cover(self, rgb: Pixels) -> Pixels:
        """Lay a hand on the crop, reaching in from any side; give its alpha."""
        rng, hand = self._rng, self._hands[self._rng.integers(len(self._hands))]
        angle, span = rng.uniform(0, 2 * np.pi), hand.shape[1] / rng.uniform(1, 2.5)
        place = np.diag([span, span, 1]) @ _rotation(angle)
        fingertips = np.array([hand.shape[1], hand.shape[0] / 2])
        place[:2, 2] = fingertips + span * rng.uniform((-0.35, -0.35), (0.1, 0.35))
        place[:2, 2] -= place[:2, :2] @ (0.5, 0.5)
        layer = cut(hand, place, len(rgb), outside=0)
        rgb[:] = np.minimum(rgb * (1 - layer[..., 3:] / np.float32(255)) + layer[..., :3], 255)
        return layer[..., 3]

    def _mask_truth(self, specimen: Specimen, into_crop: Floats, cover: Pixels) -> Floats:
        """The share of each fine cell that shows the animal; last, whether it is covered."""
        side = self._stage.side // STRIDE * MASK_CELLS
        outline = specimen.detail.outline
        whole = mask_of([mapped(polygon, into_crop) for polygon in outline], 8 * side)
        whole = cv2.resize(whole, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
        shown = whole * (1 - cv2.resize(cover, (side, side)) / np.float32(255))
        hidden = 1 - (shown.sum() + 1e-3) / (whole.sum() + 1e-3)
        covered = 1 if len(outline) > 1 else min(hidden / 0.04, 1)
        return np.append(folded(shown[..., None], MASK_CELLS), covered)


def lie_in_line(specimens: list[Specimen]) -> bool:
    """Whether keypoints run along the body, so that a mirror swaps no left one with a right one."""
    widths = []
    for one in specimens:
        assert one.detail.keypoints is not None
        points = one.detail.keypoints[np.isfinite(one.detail.keypoints).all(axis=1)]
        if len(points) > 2:  # two points are always in line, even if they are a left and a right
            along, across = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
            widths.append(across / max(along, 1e-9))
    return len(widths) > 0.6 * len(specimens) and bool(np.quantile(widths, 0.8) < IN_LINE)


def _point_truth(specimen: Specimen, into_crop: Floats, cover: Pixels) -> Floats:
    """Each point in the unit square, or at -1 where it is not in sight."""
    assert specimen.detail.keypoints is not None
    points = np.nan_to_num(mapped(specimen.detail.keypoints, into_crop), nan=-1)
    x, y = np.clip(points * len(cover), 0, len(cover) - 1).astype(int).T
    in_sight = ((points > 0) & (points < 1)).all(axis=1) & (cover[y, x] < 128)
    return np.where(in_sight[:, None], points, -1)


def _hull(specimen: Specimen) -> Floats:
    """Points whose bounds, after any turn, are about the box that a labeller would draw."""
    box, detail = specimen.xyxy, specimen.detail
    points = np.vstack([np.empty((0, 2)), *detail.outline])
    if len(points) and iou(_bounds(points)[None], box[None]).item() > 0.85:
        return points
    if detail.keypoints is not None:
        points = np.vstack([points, detail.keypoints[np.isfinite(detail.keypoints).all(axis=1)]])
    return np.vstack([points, (box[:2] + box[2:] + _CIRCLE * (box[2:] - box[:2])) / 2])


def _rotation(angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _bounds(points: Floats) -> Floats:
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _weights(course: Course) -> Floats:
    """An attribute's values are drawn equally often, and so are the animals of each value."""
    stage, specimens = course.stage, course.train
    if isinstance(stage, Points | Outline):
        crowd = Counter(one.path for one in specimens)
        return np.array([crowd[one.path] ** -0.25 for one in specimens])
    pictures = Counter(one.animal for one in specimens)
    values = animals_by_value(specimens, stage.name)
    return np.array([1 / pictures[o.animal] / values[o.attributes[stage.name]] for o in specimens])
