"""Drawn things that must never be counted: hands, weed, rope, and the places they lie in."""

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.canvas import Sketch, clouds, relight
from haulcam.arrays import Pixels, Size

GLOVES = [(30, 100, 210), (240, 110, 30), (230, 200, 40), (40, 150, 90), (200, 45, 40),
          (225, 170, 145), (150, 100, 75), (35, 35, 40), (225, 225, 220)]  # fmt: skip


def hand(rng: Generator) -> Pixels:
    """A bare or gloved hand on its sleeve, pointing right."""
    glove, sleeve = rng.choice(GLOVES, 2) * rng.uniform(0.8, 1.15, (2, 3))
    girth, spread = rng.uniform(0.15, 0.24), rng.uniform(0.08, 0.4)
    sketch = Sketch()
    sketch.polygon([(-1, -girth), (0.2, -0.8 * girth), (0.2, 0.8 * girth), (-1, girth)], sleeve)
    angles = [*(np.arange(-1.5, 2) * spread), rng.choice([-1, 1]) * rng.uniform(0.9, 1.4)]
    for angle in angles:
        bent = angle + rng.normal(0, 0.12)
        knuckle = np.array([0.35 + 0.33 * np.cos(angle), 0.33 * np.sin(angle * 1.3)])
        tip = knuckle + rng.uniform(0.1, 0.26) * np.array([np.cos(bent), np.sin(bent)])
        sketch.limb(np.array([(0.35, angle * 0.2), knuckle, tip]), (0.11, 0.085), glove)
    sketch.ellipse((0.32, 0), (0.25, girth * 1.15), glove)
    return sketch.finish(rng, mottle=rng.uniform(0, 0.3))


def weed(rng: Generator) -> Pixels:
    """Strands of weed, grass or rope."""
    greens = [(70, 100, 40), (110, 95, 45), (45, 55, 35), (150, 160, 120), (40, 110, 150)]
    colour = rng.choice(greens) * rng.uniform(0.7, 1.3)
    sketch = Sketch()
    for _ in range(rng.integers(1, 7)):
        headings = rng.normal(0, 0.25) + np.cumsum(rng.normal(0, 0.13, 20))
        steps = np.stack([np.cos(headings), np.sin(headings)], axis=1) * rng.uniform(0.04, 0.095)
        strand = np.cumsum(steps, axis=0) - (0.95, 0)
        sketch.limb(strand, (rng.uniform(0.01, 0.06), 0.01), colour * rng.uniform(0.8, 1.2))
    return sketch.finish(rng)


def litter(rng: Generator) -> Pixels:
    """A stone, a tool or a scrap of plastic."""
    colour = rng.uniform(20, 235) * rng.uniform(0.6, 1.2, 3)
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 12)))
    corners = np.stack([np.cos(angles), np.sin(angles) * rng.uniform(0.4, 1)], axis=1)
    sketch = Sketch()
    sketch.ellipse((0, 0), (0.3, 0.25), colour)
    sketch.polygon(corners * rng.uniform(0.6, 0.9), colour)
    return sketch.finish(rng)


def board(rng: Generator, size: Size) -> Pixels:
    """A wooden, plastic or steel table with a ruler on it."""
    width, height = size
    tops = [(135, 100, 65), (105, 80, 55), (165, 135, 95), (175, 180, 185), (215, 215, 205)]
    picture = _wash(rng, size, tops)
    picture = relight(picture, 0.85 + 0.3 * rng.random((height // 4, 5)))  # grain
    top, left = int(height * rng.uniform(0.15, 0.75)), int(width * rng.uniform(0.03, 0.2))
    depth, right = height // 9, width - left
    picture[top : top + depth, left:right] = rng.uniform(175, 220)
    for tick, x in enumerate(range(left + 4, right, max(3, width // 90))):
        picture[top : top + depth // (2 if tick % 5 == 0 else 4), x] = 40
    return picture


def chute(rng: Generator, size: Size) -> Pixels:
    """A pale channel with a wall and a row of drain holes."""
    width, height = size
    picture = _wash(rng, size, [(200, 205, 205), (150, 150, 145), (240, 242, 230), (160, 175, 185)])
    wall = int(width * rng.uniform(0.03, 0.2))
    picture[:, :wall] = picture[:, :wall] * rng.uniform(0.6, 0.95)
    pitch, grey = max(4, int(height / rng.uniform(8, 40))), rng.uniform(40, 120)
    first = int(width * rng.uniform(0.1, 0.9))
    radius = max(1, int(min(pitch, height / 25) * rng.uniform(0.2, 0.42)))
    for row in range(rng.integers(1, 5)):
        for y in range(row % 2 * pitch // 2, height, pitch):
            cv2.circle(picture, (first + row * pitch, y), radius, (grey,) * 3, -1, cv2.LINE_AA)
    return picture


def trawl(rng: Generator, size: Size) -> Pixels:
    """The lit inside of a trawl: a tarpaulin behind diamond mesh."""
    width, height = size
    picture = _wash(rng, size, [(60, 130, 110), (50, 110, 135), (90, 140, 90)])
    twine = (picture.mean(axis=(0, 1)) * rng.uniform(0.75, 1.3)).tolist()
    for x in range(-height, width + height, max(6, int(width / rng.uniform(14, 30)))):
        for lean in (-height // 2, height // 2):
            cv2.line(picture, (x, 0), (x + lean, height), twine, 1, cv2.LINE_AA)
    return picture


def _wash(rng: Generator, size: Size, palette: list[tuple[int, int, int]]) -> Pixels:
    colour = np.clip(rng.choice(palette) * rng.uniform(0.92, 1.08, 3), 0, 255)
    picture = np.full((size[1], size[0], 3), colour, np.uint8)
    return relight(picture, 0.85 + 0.2 * clouds(rng, (48, 32), 5))
