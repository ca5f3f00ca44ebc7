"""Changes of light, colour and sharpness, which leave the boxes where they are."""

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.canvas import clouds, relight, veil
from haulcam.arrays import Pixels


def degrade(rgb: Pixels, rng: Generator, strength: float) -> Pixels:
    """Show a picture as another camera on another day might. `strength` runs from 0 to 1."""
    if rng.random() < 0.25 * strength:  # sun and shadow
        rgb = relight(rgb, 0.45 + clouds(rng, (48, 32), int(rng.integers(2, 7))))
    if rng.random() < 0.08 * strength:  # sediment or a misted window
        density = clouds(rng, (48, 32), int(rng.integers(2, 9))) * rng.uniform(0.2, 0.7)
        rgb = veil(rgb, density, np.array([1, 0.9, 0.75]) ** rng.uniform(0, 2) * 200)
    rgb = _recolour(rgb, rng, strength)
    blur = rng.random() / strength
    if blur < 0.12:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1.6))
    elif blur < 0.24:
        rgb = _smear(rgb, rng)
    if rng.random() < 0.12 * strength:
        level = int(rng.integers(4, 28))
        rgb = cv2.addWeighted(rgb, 1, rng.integers(0, level, rgb.shape, np.uint8), 1, -level / 2)
    return rgb


def _recolour(rgb: Pixels, rng: Generator, strength: float) -> Pixels:
    """Saturation, white balance, exposure and contrast as one matrix; then gamma."""
    saturation = 0 if rng.random() < 0.04 * strength else np.exp(rng.normal(0, 0.3 * strength))
    matrix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    matrix += rng.normal(0, 0.035 * strength, (3, 3))
    matrix *= np.exp(rng.triangular(-0.9, 0, 0.55) * strength)
    offset = np.full((3, 1), rng.normal(0, 10 * strength))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.18 * strength))
    return cv2.LUT(cv2.transform(rgb, np.hstack([matrix, offset])), curve.astype(np.uint8))


def _smear(rgb: Pixels, rng: Generator) -> Pixels:
    reach, angle = int(rng.integers(1, 5)), rng.uniform(0, np.pi)
    dx, dy = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - dx, reach - dy), (reach + dx, reach + dy), (1,))
    return cv2.filter2D(rgb, -1, kernel / kernel.sum())
