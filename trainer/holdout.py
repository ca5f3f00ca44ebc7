"""Choosing validation pictures for a data set that brings none."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from haulcam.arrays import Floats, Ints
from trainer.dataset import Sample

DRAWS = 300
SCENES = 12
CROWDING = (1, 2, 4, 8, 16)
"""The numbers of objects at which a picture counts as more crowded."""


def hold_out(samples: Sequence[Sample], vectors: Floats, group: Ints, share: float) -> Ints:
    """The indices of about `share` of the pictures, in whole groups where that is possible.

    One draw by chance may take all of a rare kind of scene, or none of it, and its scores then
    say little. So this is the draw, of many, that comes nearest to `share` of everything.
    """
    wanted = max(1, round(len(group) * share))
    sizes, rng = np.bincount(group), np.random.default_rng(0)
    # Small groups give variety; but a few large ones are better than a group cut in two.
    largest, room = max(1, wanted // 4), wanted
    if sizes[sizes <= largest].sum() < len(group) / 2:
        largest = room = min(3 * wanted, len(group) // 2)
    draws = [_draw(sizes, largest, wanted, room, rng) for _ in range(DRAWS)]
    draws = [drawn for drawn in draws if sizes[drawn].sum() > wanted // 4]
    if not draws:  # With nothing but huge groups, the last frames are the least like the rest.
        return np.arange(len(group))[-wanted:]
    makeup = _makeup(samples, vectors)
    by_group = np.zeros((len(sizes), makeup.shape[1]))
    np.add.at(by_group, group, makeup)
    due = share * makeup.sum(axis=0) + 1e-9
    best = min(draws, key=lambda drawn: ((by_group[drawn].sum(axis=0) - due) ** 2 / due).sum())
    return np.flatnonzero(np.isin(group, best))


def _draw(sizes: Ints, largest: int, wanted: int, room: int, rng: Generator) -> list[int]:
    """Groups at random, but never most of those that fit, which may be a kind of their own."""
    fitting = rng.permutation(np.flatnonzero((sizes > 0) & (sizes <= largest)))
    fitting = fitting[: len(fitting) // 3 + 1]
    drawn, total = [], 0
    for number, size in zip(fitting.tolist(), sizes[fitting].tolist(), strict=True):
        if total >= wanted:
            break
        if total + size <= room:
            drawn.append(number)
            total += size
    return drawn


def _makeup(samples: Sequence[Sample], vectors: Floats) -> Floats:
    """A row for each picture: its kind of scene, how crowded it is, and its objects by class."""
    cv2.setRNGSeed(1)
    _, scene, _ = cv2.kmeans(
        vectors.astype(np.float32), min(SCENES, len(vectors) // 10 + 1), np.empty(0, np.int32),
        (cv2.TERM_CRITERIA_MAX_ITER, 10, 0), 1, cv2.KMEANS_PP_CENTERS,
    )  # fmt: skip
    crowding = np.digitize([len(sample.xyxy) for sample in samples], CROWDING)
    classes = 1 + max(sample.class_id.max(initial=0) for sample in samples)
    objects = [np.bincount(sample.class_id, minlength=classes) for sample in samples]
    scenes = np.eye(SCENES)[scene.ravel().astype(int)]
    return np.hstack([scenes, np.eye(len(CROWDING) + 1)[crowding], objects])
