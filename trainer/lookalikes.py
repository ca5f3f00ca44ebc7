"""Finding near-copies among pictures, so that a split does not put them on both sides."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from device.photograph import jpeg_size
from device.pictures import decode_picture, picture_bytes, resize
from haulcam.arrays import Floats, Ints
from haulcam.limits import MAX_PIXELS
from trainer.dataset import Sample

ALIKE = 0.9
"""The correlation of two thumbnails above which their pictures are near-copies."""
STRICTER = (0.95, 0.98, 0.99, 0.995)
"""What is asked in turn within a group that is too large. The last is as alike as JPEG leaves two
copies of a picture."""
THUMBNAIL = 24, 16
BLOCK = 512


def signature(path: Path) -> Floats:
    """A unit vector; the dot product of two is the correlation of their pictures."""
    content, grey = picture_bytes(path), None
    # OpenCV would hold only the reduced size to the limit.
    if (size := jpeg_size(content)) and size[0] * size[1] <= MAX_PIXELS:
        with contextlib.suppress(cv2.error):  # `decode_picture` will say what is wrong
            grey = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8)
    if grey is None or min(grey.shape) < 2 * THUMBNAIL[1]:
        grey = cv2.cvtColor(resize(decode_picture(content, path), (192, 128)), cv2.COLOR_RGB2GRAY)
    vector = cv2.resize(grey.astype(np.float32), THUMBNAIL, interpolation=cv2.INTER_AREA).ravel()
    vector -= vector.mean()
    return np.asarray(vector / (np.linalg.norm(vector) + 1))


def readers() -> ThreadPoolExecutor:
    """OpenCV decodes without holding Python's lock."""
    return ThreadPoolExecutor(min(8, os.cpu_count() or 1))


def signatures(samples: Sequence[Sample]) -> Floats:
    """The `signature` of each picture, in rows."""
    with readers() as pool:
        return np.array(list(pool.map(signature, (sample.path for sample in samples))))


def groups(vectors: Floats) -> Ints:
    """A number for each picture, shared by all that a chain of near-copies joins."""
    return _groups(vectors)[0]


def _groups(vectors: Floats) -> tuple[Ints, Floats]:
    """Also the correlation that was asked of each picture.

    To a fixed camera every frame is mostly the same table, and one chain would swallow them all.
    """
    group, asked = _chains(vectors, ALIKE), np.full(len(vectors), ALIKE)
    for level in STRICTER:
        for number in np.flatnonzero(np.bincount(group) > max(20, len(group) / 4)):
            members = np.flatnonzero(group == number)
            group[members], asked[members] = members[_chains(vectors[members], level)], level
    return group, asked


def _chains(vectors: Floats, level: float) -> Ints:
    """For each picture, the index of the first that it is joined to."""
    group = np.arange(len(vectors))
    for start in range(0, len(vectors), BLOCK):
        earlier = group[: start + BLOCK]
        block = vectors[start : start + BLOCK] @ vectors[: start + BLOCK].T > level
        for row, alike in enumerate(block, start):
            if len(others := earlier[alike & (earlier != group[row])]):
                joined = np.zeros(len(group), bool)
                joined[others] = joined[group[row]] = True
                earlier[joined[earlier]] = joined.argmax()
    return group


def copies_across(vectors: Floats, side: Ints) -> Iterator[tuple[int, int, float]]:
    """Each picture with a near-copy on a lower `side`, the nearest such, and their correlation.

    Mirror images count, as tools add them to a data set before it is split.
    """
    if not side.any():
        return
    asked = _groups(vectors)[1]
    grids = vectors.reshape(-1, *THUMBNAIL[::-1])
    for number in np.unique(side)[1:]:
        lower, own = np.flatnonzero(side < number), np.flatnonzero(side == number)
        known = vectors[lower].T
        for rows in np.array_split(own, len(own) // BLOCK + 1):
            nearest, most = _nearest(vectors[rows], known)
            for axes in (1, 2, (1, 2)):
                twin, alike = _nearest(np.flip(grids[rows], axes).reshape(len(rows), -1), known)
                better = alike > np.maximum(most, STRICTER[1])
                nearest[better], most[better] = twin[better], alike[better]
            for place in np.flatnonzero(most > asked[rows]):
                yield int(rows[place]), int(lower[nearest[place]]), float(most[place])


def _nearest(rows: Floats, columns: Floats) -> tuple[Ints, Floats]:
    likeness = rows @ columns
    nearest = likeness.argmax(axis=1)
    return nearest, likeness[np.arange(len(rows)), nearest]
