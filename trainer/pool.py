"""The training pictures as raw material: whole, with the animals erased, and cut out."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from device.pictures import fitted, read_picture, resize, size_of
from haulcam.arrays import Floats, Ints, Pixels, Size
from haulcam.detections import area, intersection
from trainer.dataset import Sample

CACHED_PICTURES = 2500
MAX_CUTOUTS = 600


class Labelled(NamedTuple):
    """A picture in memory, with boxes in its own pixels."""

    rgb: Pixels
    xyxy: Floats
    class_id: Ints


class Cutout(NamedTuple):
    """An animal as a sprite, and its length as a share of its picture's longer side."""

    sprite: Pixels
    class_id: int
    share: float


class Pool:
    """Draws training pictures at random, by weight. Dear work is done lazily and kept."""

    def __init__(
        self, samples: Sequence[Sample], weights: Floats, signatures: Floats, size: Size
    ) -> None:
        self._samples = samples
        self._cumulative = np.cumsum(weights) / weights.sum()
        self._signatures = signatures
        self._longest = int(1.25 * max(size))
        self._cutouts: list[Cutout] = []
        self._load = lru_cache(CACHED_PICTURES)(self._read)
        self._emptied = lru_cache(CACHED_PICTURES)(self._erase)

    def picture(self, rng: Generator) -> Labelled:
        return self._load(self._pick(rng))

    def background(self, rng: Generator) -> Pixels:
        """A training picture without its animals: the negative that data sets lack."""
        return self._emptied(self._pick(rng))

    def cutout(self, rng: Generator) -> Cutout | None:
        """An animal to paste elsewhere; None until one has been cut."""
        if len(self._cutouts) < MAX_CUTOUTS and rng.random() < 4 / (len(self._cutouts) + 20) + 0.02:
            cutout = _cut(self.picture(rng), rng)
            if cutout is not None:
                self._cutouts.append(cutout)
        return self._cutouts[rng.integers(len(self._cutouts))] if self._cutouts else None

    def _pick(self, rng: Generator) -> int:
        return int(np.searchsorted(self._cumulative[:-1], rng.random()))

    def _read(self, index: int) -> Labelled:
        sample = self._samples[index]
        rgb = read_picture(sample.path)
        rgb = resize(rgb, fitted(size_of(rgb), (self._longest, self._longest)))
        return Labelled(rgb, sample.xyxy * (size_of(rgb) * 2), sample.class_id)

    def _erase(self, index: int) -> Pixels:
        """Fill each box from similar pictures that have no animal there.

        With a fixed camera this uncovers the real table. What no picture shows is tiled
        from a clear strip.
        """
        rgb = self._load(index).rgb.copy()
        size = size_of(rgb)
        hole = _covered(self._samples[index], size)
        clear = hole == 0
        for other in np.argsort(-self._signatures @ self._signatures[index])[1:400:6]:
            if not hole.any():
                return rgb
            usable: Pixels = hole & ~_covered(self._samples[other], size)
            if cv2.countNonZero(usable) > 0.2 * cv2.countNonZero(hole):
                cv2.copyTo(resize(self._load(int(other)).rgb, size), usable, rgb)
                hole &= ~usable
        columns = np.flatnonzero((hole == 0).all(axis=0))
        if len(columns) > size[0] // 10:
            filling = rgb[:, np.pad(columns, (0, size[0] - len(columns)), "symmetric")]
        else:
            filling = np.full_like(rgb, rgb[clear].mean(axis=0) if clear.any() else 114)
        return cv2.copyTo(np.ascontiguousarray(filling), hole, rgb)


def _covered(sample: Sample, size: Size) -> Pixels:
    mask = np.zeros(size[::-1], np.uint8)
    grown = np.clip(np.add(sample.xyxy, (-0.015, -0.015, 0.015, 0.015)), 0, 1)
    for left, top, right, bottom in np.rint(grown * (size * 2)).astype(int):
        mask[top:bottom, left:right] = 255
    return mask


def _cut(picture: Labelled, rng: Generator) -> Cutout | None:
    """Separate one animal from its ground with GrabCut, unless it is tiny or in a heap."""
    if not len(picture.xyxy):
        return None
    row = rng.integers(len(picture.xyxy))
    box = picture.xyxy[row]
    shared = intersection(box[None], picture.xyxy).sum() - area(box)
    if min(box[2:] - box[:2]) < 16 or shared > 0.1 * area(box):
        return None
    size = size_of(picture.rgb)
    margin = 0.2 * (box[2:] - box[:2])
    around = np.clip([*(box[:2] - margin), *(box[2:] + margin)], 0, size * 2).astype(int)
    patch = picture.rgb[around[1] : around[3], around[0] : around[2]]
    small = resize(patch, fitted(size_of(patch), (112, 112)))
    inner = box - np.tile(around[:2], 2)
    left, top, right, bottom = (inner * small.shape[1] / patch.shape[1]).astype(int)
    mask = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    mask[top:bottom, left:right] = cv2.GC_PR_FGD
    if (mask == cv2.GC_BGD).mean() < 0.08:
        return None
    cv2.grabCut(small, mask, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2,
                cv2.GC_INIT_WITH_MASK)  # fmt: skip
    solid = cv2.dilate((mask == cv2.GC_PR_FGD).astype(np.uint8) * 255, np.ones((2, 2), np.uint8))
    _, _, width, height = cv2.boundingRect(solid)
    box_area = (right - left) * (bottom - top)
    if width * height < 0.65 * box_area or cv2.countNonZero(solid) < 0.2 * box_area:
        return None
    alpha = cv2.resize(solid, size_of(patch))
    colour = cv2.multiply(patch, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255)
    left, top, right, bottom = inner.astype(int)
    sprite = np.dstack([colour, alpha])[top:bottom, left:right].copy()
    return Cutout(sprite, int(picture.class_id[row]), max(sprite.shape[:2]) / max(size))
