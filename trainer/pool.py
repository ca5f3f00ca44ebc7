"""The training pictures as raw material: whole, with the animals erased, and cut out."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from device.detector import PADDING
from device.pictures import fitted, read_picture, resize, size_of
from haulcam.arrays import Floats, Pixels, Size
from trainer.cutouts import Cutout, cut_out
from trainer.dataset import Sample
from trainer.labelled import Labelled

CACHED_PIXELS = 500_000_000
MAX_SOURCES = 500
CUTOUTS_PER_SOURCE = 3


class Pool:
    """Draws training pictures at random, by weight. Dear work is done lazily and kept."""

    def __init__(
        self, samples: Sequence[Sample], weights: Floats, signatures: Floats, size: Size
    ) -> None:
        self._samples = samples
        self._cumulative = np.cumsum(weights) / weights.sum()
        self._signatures = signatures
        self._longest = int(1.25 * max(size))
        self._sources: list[list[Cutout]] = []
        self._tried: set[int] = set()
        self._load = lru_cache(CACHED_PIXELS // self._longest**2)(self._read)
        self._emptied = lru_cache(CACHED_PIXELS // self._longest**2 // 2)(self._erase)

    def picture(self, rng: Generator) -> Labelled:
        return self._load(self._pick(rng))

    def background(self, rng: Generator) -> Pixels:
        """A training picture without its animals: the negative that data sets lack."""
        return self._emptied(self._pick(rng))

    def cutouts(self, rng: Generator) -> list[Cutout]:
        """Some of the animals of one picture, to paste elsewhere; none until any has been cut."""
        sources = self._sources
        # Cutting is dear, so the stock grows ever more slowly.
        if len(sources) < MAX_SOURCES and rng.random() < 2 / (len(sources) + 10):
            self._add_source(self._pick(rng), rng)
        if not sources:
            return []
        source = sources[rng.integers(len(sources))]
        return [source[i] for i in rng.permutation(len(source))[: rng.integers(len(source)) + 1]]

    def _add_source(self, index: int, rng: Generator) -> None:
        if index in self._tried:
            return
        self._tried.add(index)
        picture, details = self._load(index), self._samples[index].details
        rows = rng.permutation(len(picture.xyxy))[:CUTOUTS_PER_SOURCE]
        cut = [cut_out(picture, row, details[row].outline if details else ()) for row in rows]
        if any(cut):
            self._sources.append([cutout for cutout in cut if cutout])

    def _pick(self, rng: Generator) -> int:
        return int(np.searchsorted(self._cumulative[:-1], rng.random()))

    def _read(self, index: int) -> Labelled:
        sample = self._samples[index]
        rgb = read_picture(sample.path)
        longest = min(self._longest, max(size_of(rgb)))
        rgb = resize(rgb, fitted(size_of(rgb), (longest, longest)))
        if sample.crowds:  # their animals have no boxes, and must not be learnt as background
            crowded = _covered(np.array([crowd.xyxy for crowd in sample.crowds]), size_of(rgb))
            rgb[crowded > _covered(sample.xyxy, size_of(rgb))] = PADDING
        return Labelled(rgb, sample.xyxy * (size_of(rgb) * 2), sample.class_id)

    def _erase(self, index: int) -> Pixels:
        """Fill each box from similar pictures that have no animal there.

        With a fixed camera this uncovers the real table. What no picture shows is tiled
        from a clear strip.
        """
        rgb = self._load(index).rgb.copy()
        size = size_of(rgb)
        hole = _covered(self._samples[index].xyxy, size)
        clear = hole == 0
        for other in np.argsort(-self._signatures @ self._signatures[index])[1:400:6]:
            if not hole.any():
                return rgb
            usable: Pixels = hole & ~_covered(self._samples[other].xyxy, size)
            if cv2.countNonZero(usable) > 0.2 * cv2.countNonZero(hole):
                cv2.copyTo(resize(self._load(int(other)).rgb, size), usable, rgb)
                hole &= ~usable
        columns = np.flatnonzero((hole == 0).all(axis=0))
        if len(columns) > size[0] // 10:
            filling = rgb[:, np.pad(columns, (0, size[0] - len(columns)), "symmetric")]
        else:
            filling = np.full_like(rgb, rgb[clear].mean(axis=0) if clear.any() else PADDING)
        return cv2.copyTo(np.ascontiguousarray(filling), hole, rgb)


def _covered(xyxy: Floats, size: Size) -> Pixels:
    mask = np.zeros(size[::-1], np.uint8)
    grown = np.clip(np.add(xyxy, (-0.015, -0.015, 0.015, 0.015)), 0, 1)
    for left, top, right, bottom in np.rint(grown * (size * 2)).astype(int):
        mask[top:bottom, left:right] = 255
    return mask
