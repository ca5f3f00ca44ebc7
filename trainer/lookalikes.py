"""Finding near-copies among pictures, so that a split does not put them on both sides."""

from collections.abc import Sequence

import cv2
import numpy as np

from device.pictures import read_picture, resize
from haulcam.arrays import Floats, Ints
from trainer.dataset import Sample

ALIKE = 0.9
"""The correlation of two thumbnails above which their pictures are near-copies."""


def signatures(samples: Sequence[Sample]) -> Floats:
    """A unit vector for each picture; the dot product of two is their correlation."""
    thumbnails = [resize(read_picture(sample.path), (96, 64)) for sample in samples]
    small = [cv2.resize(one, (24, 16), interpolation=cv2.INTER_AREA) for one in thumbnails]
    vectors = np.array(small, np.float32).mean(axis=3).reshape(len(samples), -1)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6))


def groups(vectors: Floats) -> Ints:
    """A number for each picture, shared by all that a chain of near-copies joins."""
    group = np.arange(len(vectors))
    for start in range(0, len(vectors), 512):
        for alike in vectors[start : start + 512] @ vectors.T > ALIKE:
            joined = np.unique(group[alike])
            if len(joined) > 1:
                group[np.isin(group, joined)] = joined[0]
    return group


def hold_out(group: Ints, share: float) -> Ints:
    """The indices of about `share` of the pictures, in whole groups where that is possible."""
    wanted = max(1, round(len(group) * share))
    held: list[int] = []
    for number in np.random.default_rng(0).permutation(np.unique(group)):
        members = np.flatnonzero(group == number)
        if len(members) <= min(wanted - len(held), max(1, wanted // 4)):
            held.extend(members)
    # With nothing but large groups, the last frames are the least like the rest.
    return np.array(held) if len(held) > wanted // 2 else np.arange(len(group))[-wanted:]
