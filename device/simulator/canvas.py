"""Sprites, and putting them on a picture.

A sprite is RGBA whose colour is already multiplied by its alpha, so it scales and turns
without a dark fringe.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from haulcam.arrays import Floats, Pixels, Size

Colour = Sequence[float] | Floats
Point = tuple[float, float]


class Anatomy(NamedTuple):
    """What is true of a drawn animal, in pixels of its sprite or of a picture."""

    outline: Floats | None
    """Of the body, without limbs."""
    points: dict[str, Floats]
    attributes: dict[str, str]


class Sketch:
    """A sprite being drawn, in coordinates from -1 to 1 with the origin in the middle."""

    def __init__(self, side: int = 256) -> None:
        self._pixels = np.zeros((side, side, 4), np.uint8)
        self._half = side / 2
        self._limbs = self._pixels

    def begin_body(self) -> None:
        """Whatever is drawn from here on lies within the animal's outline."""
        self._limbs = self._pixels.copy()

    def anatomy(self, points: dict[str, Point], **attributes: str) -> Anatomy:
        """Where the body and `points` will be in the finished sprite."""
        corner = np.subtract(cv2.boundingRect(self._pixels[..., 3])[:2], 0.5)
        drawn = (self._pixels.view("u4") != self._limbs.view("u4")) & (self._pixels[..., 3:] > 127)
        pieces = cv2.findContours(drawn.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        placed = {name: self._place([point])[0] - corner for name, point in points.items()}
        return Anatomy(max(pieces, key=cv2.contourArea)[:, 0] - corner, placed, attributes)

    def ellipse(self, centre: Point, radii: Point, colour: Colour, angle_deg: float = 0) -> None:
        x, y = self._place([centre])[0].tolist()
        axes = max(1, round(radii[0] * self._half)), max(1, round(radii[1] * self._half))
        cv2.ellipse(self._pixels, (x, y), axes, angle_deg, 0, 360, _ink(colour), -1, cv2.LINE_AA)

    def polygon(self, points: Sequence[Point] | Floats, colour: Colour) -> None:
        cv2.fillPoly(self._pixels, [self._place(points)], _ink(colour), cv2.LINE_AA)

    def limb(self, points: Sequence[Point] | Floats, widths: Point, colour: Colour) -> None:
        """A line through `points` that tapers from the first width to the second."""
        joints = self._place(points).tolist()
        taper = np.linspace(*widths, len(joints) - 1)
        for start, end, width in zip(joints, joints[1:], taper, strict=False):
            thickness = max(1, round(width * self._half))
            cv2.line(self._pixels, start, end, _ink(colour), thickness, cv2.LINE_AA)

    def finish(self, rng: Generator, mottle: float = 0.3) -> Pixels:
        """Shade the drawing as if it were rounded and blotched, and crop it."""
        alpha = self._pixels[..., 3]
        side = len(alpha)
        shade = 0.55 + 0.5 * cv2.blur(alpha, (side // 20, side // 20)) / 255
        shade *= 1 + mottle * (clouds(rng, (side, side), 12) + clouds(rng, (side, side), 70) - 1)
        rgb = np.minimum(self._pixels[..., :3] * shade[..., None], alpha[..., None])
        x, y, width, height = cv2.boundingRect(alpha)
        return np.dstack([rgb.astype(np.uint8), alpha])[y : y + height, x : x + width].copy()

    def _place(self, points: Sequence[Point] | Floats) -> Pixels:
        return np.asarray(np.rint((np.asarray(points) + 1) * self._half), np.int32)


def _ink(colour: Colour) -> list[float]:
    return [*np.clip(np.asarray(colour, float), 0, 255).tolist(), 255]


def clouds(rng: Generator, size: Size, cells: int) -> Floats:
    """Smooth noise between about 0 and 1, with `cells` blobs across."""
    coarse = rng.random((max(2, cells * size[1] // size[0]), cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def placement(sprite: Pixels, centre: Point, length_px: float, angle_deg: float) -> Floats:
    """The map from a sprite's pixels to those of the picture that it is pasted on."""
    height, width = sprite.shape[:2]
    scale = length_px / max(width, height)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, scale)
    matrix[:, 2] += np.subtract(centre, (width / 2, height / 2))
    return matrix


def paste(
    picture: Pixels, sprite: Pixels, centre: Point, length_px: float, angle_deg: float = 0
) -> Floats:
    """Draw `sprite` with its longer side `length_px` long; return its box, unclipped."""
    scale = length_px / max(sprite.shape[:2])
    matrix = placement(sprite, centre, length_px, angle_deg)
    solid = (sprite[::3, ::3, 3] > 96).view(np.uint8)
    edges = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outline = np.vstack(edges)[:, 0] * 3 + 1 if edges else np.zeros((1, 2))
    outline = outline @ matrix[:, :2].T + matrix[:, 2]
    xyxy = np.concatenate([outline.min(axis=0), outline.max(axis=0)])
    reach = 4 * scale + 2
    left, top = np.maximum(xyxy[:2] - reach, 0).astype(int)
    right, bottom = np.minimum(xyxy[2:] + reach, picture.shape[1::-1]).astype(int)
    if right > left and bottom > top:
        matrix[:, 2] -= (left, top)
        layer = cv2.warpAffine(sprite, matrix, (right - left, bottom - top))
        clear = cv2.cvtColor(255 - layer[..., 3], cv2.COLOR_GRAY2RGB)
        behind = cv2.multiply(picture[top:bottom, left:right], clear, scale=1 / 255)
        picture[top:bottom, left:right] = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
    return xyxy


def relight(picture: Pixels, gain: Floats) -> Pixels:
    """Multiply a picture by a coarse map of gains, each below 2."""
    coarse = np.clip(gain * 128, 0, 255).astype(np.uint8)
    fine = cv2.resize(cv2.cvtColor(coarse, cv2.COLOR_GRAY2RGB), picture.shape[1::-1])
    return cv2.multiply(picture, fine, scale=1 / 128)


def veil(picture: Pixels, density: Floats, colour: Colour) -> Pixels:
    """Look at a picture through a cloud, given as a coarse map of densities from 0 to 1."""
    density = np.clip(density, 0, 1)
    glow = (density[..., None] * np.asarray(colour)).astype(np.uint8)
    return cv2.add(relight(picture, 1 - density), cv2.resize(glow, picture.shape[1::-1]))
