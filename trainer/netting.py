"""What `--profile net` trains on: windows of the pictures, at the scales that tiling will use.

Nothing is pasted, erased or joined, since each of those leaves a break in the mesh that is
no hole, or a hole that has no label.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from device.detector import pad
from device.pictures import fitted, read_picture, resize, size_of
from device.tiling import ENLARGED
from haulcam.arrays import Floats, Pixels, Size
from haulcam.bundle import Tiling
from haulcam.detections import area
from trainer.augmentations import Dice
from trainer.dataset import Sample
from trainer.feeder import Batch
from trainer.labelled import Labelled, as_batch
from trainer.photometry import degrade

INPUT, WINDOW = (448, 256), (224, 224)
FINEST_ZOOM = 1.75
"""The most at which a frame still takes only four tiles."""
MAX_STEP = 2.5
"""Between two scales."""
ON_HOLE, ON_DECOY = 0.65, 0.85
"""The share of a damaged net's windows that lie on a hole; and of all others, on a decoy."""
SMALLEST_PX = 12
"""A picture is not shrunk so far that a hole in it is smaller than this."""
STRENGTH = 0.35
"""Of the usual blur and clouds, which soon wipe out thin twine."""
CACHED_PICTURES = 400
SHELF, USES = 300, 3


def tiling_for(size: Size, window: Size) -> Tiling:
    """At the coarsest scale, the whole height of a frame fits a training window."""
    coarsest = round(0.85 * min(window) / min(size), 2)
    between = [1.0] if MAX_STEP * coarsest < FINEST_ZOOM else []
    return Tiling([coarsest, *between, FINEST_ZOOM], largest_px=max(window))


class Windows:
    """An endless supply of windows, most of them on a hole or on what looks like one."""

    def __init__(
        self,
        samples: Sequence[Sample],
        weights: Floats,
        sizes: tuple[Size, Size],
        dice: Dice,
    ) -> None:
        """`sizes` are the network's input, and the window."""
        self._samples, self._cumulative = samples, np.cumsum(weights) / weights.sum()
        self._input, self._window = sizes
        self._zooms = tiling_for(*sizes).zooms
        self._rng, self._dice = dice.rng, replace(dice, strength=STRENGTH)
        self._load = lru_cache(CACHED_PICTURES)(self._read)
        self._shelf: deque[Labelled] = deque(maxlen=SHELF)

    def batch(self, size: int, done: float) -> Batch:
        return as_batch([self.compose() for _ in range(size)])

    def compose(self) -> Labelled:
        rng, dice = self._rng, self._dice
        picture = self._cut(self._source())
        if dice.allows("geometric"):
            picture = _mirrored(picture, rng, turn=self._window[0] == self._window[1])
        rgb = degrade(picture.rgb, dice)
        if dice.allows("colour") and rng.random() < 0.3:  # twine and water come in any colour
            rgb = cv2.transform(rgb, np.eye(3)[rng.permutation(3)])
        if dice.allows("colour") and rng.random() < 0.15:
            rgb = cv2.bitwise_not(rgb)
        return picture._replace(rgb=pad(rgb, self._window))

    def _source(self) -> Labelled:
        """Decoding costs more than all the rest, so a picture lies a while on the shelf."""
        rng, shelf = self._rng, self._shelf
        if len(shelf) < SHELF or rng.random() < 1 / USES:
            shelf.append(self._load(int(np.searchsorted(self._cumulative[:-1], rng.random()))))
            return shelf[-1]
        return shelf[rng.integers(SHELF)]

    def _read(self, index: int) -> Labelled:
        sample = self._samples[index]
        rgb = read_picture(sample.path)
        width, height = self._fit(rgb)
        finest = round(width * FINEST_ZOOM), round(height * FINEST_ZOOM)
        rgb = resize(rgb, min(size_of(rgb), finest))
        return Labelled(rgb, sample.xyxy * (size_of(rgb) * 2), sample.class_id)

    def _fit(self, rgb: Pixels) -> Size:
        short, long = sorted(self._input)
        return fitted(size_of(rgb), (long, short) if rgb.shape[1] >= len(rgb) else (short, long))

    def _cut(self, source: Labelled) -> Labelled:
        rng, size, window = self._rng, np.array(size_of(source.rgb)), np.array(self._window)
        fit = self._fit(source.rgb)[0] / size[0]
        low, high = 0.9 * self._zooms[0] * fit, 1.2 * max(fit, min(fit * FINEST_ZOOM, ENLARGED))
        box = np.tile(rng.random(2) * size, 2)
        if len(source.xyxy) and rng.random() < ON_HOLE:
            odds = (area(source.xyxy) + 1) ** -0.3  # small holes are the slowest to learn
            box = source.xyxy[rng.choice(len(odds), p=odds / odds.sum())]
            high = min(high, max(low * 1.2, (window / (box[2:] - box[:2] + 1)).min()))
        elif rng.random() < ON_DECOY:
            box = _decoy(source, rng)
        if len(source.xyxy):
            low = min(max(low, SMALLEST_PX / (area(source.xyxy).min() ** 0.5 + 1e-6)), high)
        scale = np.full(2, low * (high / low) ** rng.beta(1.3, 1))
        if self._dice.allows("geometric"):
            scale *= np.exp(rng.normal(0, 0.08, 2))
            if rng.random() < 0.2:  # as at the side of a frame, beyond which the input is grey
                window = window * np.minimum(rng.uniform(0.6, 1.2, 2), 1)
        extent = np.clip(window / scale, 1, size).astype(int)
        play = np.abs(extent - (box[2:] - box[:2])) * 0.55
        middle = (box[:2] + box[2:]) / 2 + rng.uniform(-1, 1, 2) * play
        left, top = np.clip(middle - extent / 2, 0, size - extent).astype(int).tolist()
        width, height = np.clip(np.rint(extent * scale), 1, self._window).astype(int).tolist()
        rgb = resize(source.rgb[top : top + extent[1], left : left + extent[0]], (width, height))
        xyxy = (source.xyxy - (left, top, left, top)) * np.tile((width, height) / extent, 2)
        return Labelled(np.ascontiguousarray(rgb), xyxy, source.class_id).clipped()


def _decoy(picture: Labelled, rng: Generator) -> Floats:
    """A box that is plainer than its surroundings, yet no hole: a fish, weed, or glare."""
    grey, size = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), size_of(picture.rgb)
    cells = fitted(size, (40, 40))
    detail = resize(cv2.absdiff(grey, cv2.blur(grey, (7, 7))), cells)
    level = np.log(detail.astype(np.float32) + 1)
    reach = rng.uniform(1, 3)
    plainness = cv2.GaussianBlur(level, (0, 0), 2.5 * reach) - cv2.GaussianBlur(
        level, (0, 0), reach
    )
    for left, top, right, bottom in (picture.xyxy * (cells * 2) / (size * 2)).astype(int):
        plainness[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = -np.inf
    middle = np.add(np.unravel_index(plainness.argmax(), plainness.shape)[::-1], 0.5)
    return np.asarray(np.r_[middle - 2 * reach, middle + 2 * reach] * (size * 2) / (cells * 2))


def _mirrored(picture: Labelled, rng: Generator, turn: bool) -> Labelled:
    rgb, xyxy = picture.rgb, picture.xyxy.copy()
    if turn and rng.random() < 0.5:
        rgb, xyxy = cv2.transpose(rgb), xyxy[:, [1, 0, 3, 2]]
    for axis, side in enumerate(size_of(rgb)):
        if rng.random() < 0.5:
            rgb = cv2.flip(rgb, 1 - axis)
            xyxy[:, [axis, axis + 2]] = side - xyxy[:, [axis + 2, axis]]
    return Labelled(rgb, xyxy, picture.class_id)
