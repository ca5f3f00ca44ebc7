"""Changes of light, colour and sharpness, which leave the boxes where they are."""

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.canvas import clouds, relight, veil
from haulcam.arrays import Floats, Pixels
from trainer.augmentations import Dice

# The trawl paper's parameters.
HUE, SATURATION, BRIGHTNESS = (-5, 7), (-10, 10), (-20, 20)
SIGMA_PX = (0.0, 3.0)
SMEAR_PX = (5, 15)
CLOUD_KELVIN = (2000, 6000)
FRAME_PX = 0.25
"""The paper's pixels are taken as a frame's: one 1280 wide shrinks by this to the usual input."""


def degrade(rgb: Pixels, dice: Dice) -> Pixels:
    """Show a picture as another camera on another day might."""
    rng = dice.rng
    if dice.rolls("light"):
        rgb = _relit(rgb, rng, dice.strength)
    if dice.rolls("colour"):
        rgb = _shifted(rgb, rng)
    if dice.rolls("gaussian-blur"):
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(*SIGMA_PX) * FRAME_PX + 0.01)
    if dice.rolls("motion-blur"):
        rgb = _smeared(rgb, rng.uniform(*SMEAR_PX) * FRAME_PX, rng.uniform(0, np.pi))
    if dice.rolls("clouds"):
        rgb = _clouded(rgb, rng)
    if dice.allows("light") and rng.random() < 0.08 * dice.strength:  # a dim scene's long exposure
        rgb = _smeared(rgb, rng.uniform(4, 9), rng.uniform(0, np.pi))
    if dice.allows("light") and rng.random() < 0.12 * dice.strength:  # and its noise
        level = int(rng.integers(4, 28))
        rgb = cv2.addWeighted(rgb, 1, rng.integers(0, level, rgb.shape, np.uint8), 1, -level / 2)
    return rgb


def _relit(rgb: Pixels, rng: Generator, strength: float) -> Pixels:
    """Sun and shadow; saturation, white balance and exposure as one matrix; then gamma."""
    if rng.random() < 0.25 * strength:
        rgb = relight(rgb, 0.45 + clouds(rng, (48, 32), int(rng.integers(2, 7))))
    saturation = 0 if rng.random() < 0.04 * strength else np.exp(rng.normal(0, 0.3 * strength))
    matrix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    matrix += rng.normal(0, 0.035 * strength, (3, 3))
    matrix *= np.exp(rng.triangular(-0.9, 0, 0.55) * strength)
    offset = np.full((3, 1), rng.normal(0, 10 * strength))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.18 * strength))
    return cv2.LUT(cv2.transform(rgb, np.hstack([matrix, offset])), curve.astype(np.uint8))


def _shifted(rgb: Pixels, rng: Generator) -> Pixels:
    """Shift hue, saturation and brightness, each on a scale of 256."""
    shifts = [rng.integers(low, high + 1) for low, high in (HUE, SATURATION, BRIGHTNESS)]
    table = np.arange(256)[:, None, None] + np.array(shifts)
    table[..., 0] %= 256
    hsv = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), table.clip(0, 255).astype(np.uint8))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def _smeared(rgb: Pixels, length_px: float, angle: float) -> Pixels:
    reach = max(1, round((length_px - 1) / 2))
    dx, dy = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - dx, reach - dy), (reach + dx, reach + dy), (1,))
    return cv2.filter2D(rgb, -1, kernel / kernel.sum())


def _clouded(rgb: Pixels, rng: Generator) -> Pixels:
    """Clumps of sediment, from orange to white."""
    cells = int(rng.integers(2, 8))
    lumps = 0.7 * clouds(rng, (64, 48), cells) + 0.3 * clouds(rng, (64, 48), 3 * cells)
    density = np.clip((lumps - rng.uniform(0.1, 0.6)) * 2, 0, 1) * rng.uniform(0.1, 0.6)
    return veil(rgb, density, _glow(rng.uniform(*CLOUD_KELVIN)) * rng.uniform(150, 240))


def _glow(kelvin: float) -> Floats:
    """A black body's colour against daylight's, by Wien's law at red, green and blue."""
    power = np.exp(14388 / np.array([0.61, 0.55, 0.465]) * (1 / 6500 - 1 / kelvin))
    return np.asarray((power / power.max()) ** (1 / 2.2))
