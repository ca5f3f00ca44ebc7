"""Making a new training picture: geometry, mosaics, pasted animals, occluders and negatives."""

import cv2
import numpy as np
from numpy.random import Generator

from device.detector import pad
from device.pictures import fitted, resize, size_of
from device.simulator import props
from device.simulator.canvas import paste
from haulcam.arrays import Floats, Pixels, Size
from haulcam.detections import area, intersection
from trainer.photometry import degrade
from trainer.pool import Labelled, Pool

MIN_VISIBLE = 0.2
"""An animal with less of its box than this in the picture loses its label."""


class Composer:
    """An endless supply of varied pictures of one size."""

    def __init__(self, pool: Pool, size: Size, rng: Generator) -> None:
        self._pool, self._size, self._rng = pool, size, rng
        self._hands = [props.hand(rng) for _ in range(150)]
        self._clutter = [draw(rng) for draw in (props.weed, props.litter) for _ in range(60)]
        places = (props.board, props.chute, props.trawl)
        self._drawn_grounds = [draw(rng, size) for draw in places for _ in range(20)]

    def compose(self, gentle: bool = False) -> Labelled:
        """One picture. `gentle` stays close to real frames, which suits the end of training."""
        rng = self._rng
        kinds = [0.75, 0, 0.12, 0.13] if gentle else [0.55, 0.15, 0.17, 0.13]
        picture = (self._single, self._mosaic, self._pasted, self._empty)[rng.choice(4, p=kinds)]()
        if rng.random() < 0.18:  # a small one, as in a tub beside the table
            picture = self._add_animal(picture, scale=rng.uniform(0.2, 0.6))
        if rng.random() < (0.25 if len(picture.xyxy) else 0.8):
            self._occlude(picture)
        rgb = degrade(picture.rgb, rng, 0.5 if gentle else 1.0)
        return self._letterbox(picture._replace(rgb=rgb))

    def _ground(self, size: Size) -> Pixels:
        rng = self._rng
        drawn = self._drawn_grounds[rng.integers(len(self._drawn_grounds))]
        ground = drawn if rng.random() < 0.2 else self._pool.background(rng)
        if rng.random() < 0.25:
            ground = cv2.transpose(ground)
        return cv2.flip(resize(ground, size), int(rng.integers(-1, 2)))

    def _empty(self) -> Labelled:
        return Labelled(self._ground(self._size), np.empty((0, 4)), np.empty(0, int))

    def _single(self, size: Size | None = None, zoom: float = 1) -> Labelled:
        """A real picture, mirrored, turned, scaled and shifted over an empty ground."""
        rng, size = self._rng, size or self._size
        source = self._pool.picture(rng)
        source_size = np.array(size_of(source.rgb))
        scale = max(np.divide(size, source_size)) * zoom * np.exp(rng.triangular(-0.7, 0, 0.35))
        tilt = rng.uniform(-15, 15) if rng.random() < 0.3 else 0
        quarter = rng.random() < (0.5 if size[0] == size[1] else 0.12)
        matrix = cv2.getRotationMatrix2D((0, 0), tilt + 90 * quarter, scale)
        matrix[:, :2] *= rng.choice([-1, 1], 2) * np.exp(rng.normal(0, 0.06, 2))
        shift = rng.normal(0, 0.3 if rng.random() < 0.2 else 0.08, 2)
        matrix[:, 2] = (0.5 + shift) * size - matrix[:, :2] @ source_size / 2
        rgb = self._ground(size)
        cv2.warpAffine(source.rgb, matrix, size, rgb, borderMode=cv2.BORDER_TRANSPARENT)
        return _clipped(Labelled(rgb, _moved(source.xyxy, matrix), source.class_id))

    def _mosaic(self) -> Labelled:
        width, height = self._size
        x, y = (self._rng.uniform(0.35, 0.65, 2) * self._size).astype(int).tolist()
        rgb = np.empty((height, width, 3), np.uint8)
        boxes, class_ids = [], []
        for left, right in ((0, x), (x, width)):
            for top, bottom in ((0, y), (y, height)):
                tile = self._single((right - left, bottom - top), self._rng.uniform(0.9, 1.5))
                rgb[top:bottom, left:right] = tile.rgb
                boxes.append(np.add(tile.xyxy, (left, top, left, top)))
                class_ids.append(tile.class_id)
        return Labelled(rgb, np.vstack(boxes), np.concatenate(class_ids))

    def _pasted(self) -> Labelled:
        picture = self._empty()
        animals = self._rng.choice([1, 1, 2, 3, 5])
        near = 2.5 if self._rng.random() < 0.25 else 1  # as if it passed close to the lens
        for _ in range(animals):
            picture = self._add_animal(picture, scale=near * animals**-0.5)
        return picture

    def _add_animal(self, picture: Labelled, scale: float) -> Labelled:
        """Paste a cut-out animal at any angle, unless it would hide another."""
        rng = self._rng
        cutout = self._pool.cutout(rng)
        if cutout is None:
            return picture
        length = max(24, min(cutout.share * scale, 0.9) * max(self._size) * rng.uniform(0.5, 1.25))
        angle = rng.uniform(0, 360) if rng.random() < 0.5 else rng.choice([0, 180])
        x, y = rng.uniform(0.05, 0.95, 2) * self._size
        rgb = picture.rgb.copy()
        box = paste(rgb, cutout.sprite, (x, y), length, angle)[None]
        smaller = np.minimum(area(picture.xyxy), area(box))
        added = _clipped(Labelled(rgb, box, np.array([cutout.class_id])))
        if not len(added.xyxy) or (intersection(box, picture.xyxy)[0] > 0.4 * smaller).any():
            return picture
        class_id = np.concatenate([picture.class_id, added.class_id])
        return Labelled(rgb, np.vstack([picture.xyxy, added.xyxy]), class_id)

    def _occlude(self, picture: Labelled) -> None:
        """Lay hands and clutter on the picture, sparing animals that they would hide whole."""
        rng = self._rng
        for _ in range(rng.integers(1, 3)):
            sprites, longest = (self._hands, 1.15) if rng.random() < 0.55 else (self._clutter, 0.6)
            length = max(self._size) * longest * rng.uniform(0.25, 1)
            x, y = rng.random(2) * self._size
            rgb = picture.rgb.copy()
            paste(rgb, sprites[rng.integers(len(sprites))], (x, y), length, rng.uniform(0, 360))
            changed = rgb[..., 1] != picture.rgb[..., 1]
            boxes = picture.xyxy.astype(int)
            if all(changed[y1:y2, x1:x2].mean() < 0.45 for x1, y1, x2, y2 in boxes):
                picture.rgb[:] = rgb

    def _letterbox(self, picture: Labelled) -> Labelled:
        """Often leave the grey margin that the detector gives a frame of another shape."""
        if self._rng.random() < 0.5:
            return picture
        shapes = [(16, 9), (16, 9), (16, 9), (16, 10), (4, 3), (5, 4), (1, 1)]
        width, height = fitted(shapes[self._rng.integers(len(shapes))], self._size)
        cropped = _clipped(picture._replace(rgb=picture.rgb[:height, :width]))
        return cropped._replace(rgb=pad(cropped.rgb, self._size))


def _moved(xyxy: Floats, matrix: Floats) -> Floats:
    """Boxes after an affine map. Animals rarely fill their corners, so each is an ellipse."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((xyxy[:, 2:] - xyxy[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return np.hstack([centres - halves, centres + halves])


def _clipped(picture: Labelled) -> Labelled:
    seen = np.clip(picture.xyxy, 0, size_of(picture.rgb) * 2)
    sides = (seen[:, 2:] - seen[:, :2]).min(axis=1)
    keep = (area(seen) >= MIN_VISIBLE * area(picture.xyxy)) & (sides >= 3)
    return Labelled(picture.rgb, seen[keep], picture.class_id[keep])
