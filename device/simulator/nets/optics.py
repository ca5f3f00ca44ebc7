"""What comes between a net and its picture: light, water, what swims past, and the camera."""

from functools import cache
from string import ascii_letters

import cv2
import numpy as np
from numpy.random import Generator

from device.pictures import encode_jpeg, resize, size_of
from device.simulator import animals, props
from device.simulator.canvas import clouds
from device.simulator.nets.lattice import between
from haulcam.arrays import Floats, Pixels


@cache
def _sprites(fish: bool) -> list[Pixels]:
    rng = np.random.default_rng(0)
    others = (props.weed, props.litter, props.hand, animals.flat_fish, animals.crab)
    return [draw(rng) for draw in ((animals.round_fish,) * 5 if fish else others) for _ in range(6)]


def passer_by(rng: Generator, fish: bool) -> Pixels:
    """A fish, or else weed, litter, a hand or another animal, in a shade of its own."""
    sprites = _sprites(fish)
    sprite = sprites[rng.integers(len(sprites))]
    gains = between(rng, 0.3, 2.5) * rng.uniform(0.8, 1.2, 3)
    lit = cv2.transform(sprite, np.diag([*gains, 1]))
    lit = cv2.min(lit, cv2.merge([cv2.extractChannel(sprite, 3)] * 4))
    return resize(lit, (lit.shape[1], int(len(lit) * rng.uniform(0.8, 1.8))))


def lay(backdrop: Pixels, layer: Pixels) -> Pixels:
    """A sprite of the picture's size, over the picture."""
    clear = cv2.cvtColor(255 - cv2.extractChannel(layer, 3), cv2.COLOR_GRAY2RGB)
    behind = cv2.multiply(backdrop, clear, scale=1 / 255)
    return cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))


def shade(rng: Generator, layer: Pixels) -> Pixels:
    """Uneven light on the twine, from broad shadows down to glints."""
    size = size_of(layer)
    broad = clouds(rng, (size[0] // 4, size[1] // 4), int(rng.integers(2, 8))) - 0.5
    fine = rng.random(broad.shape, np.float32) - 0.5
    gain = 1 + rng.uniform(0, 1) * broad + rng.uniform(0, 0.7) * fine
    level = cv2.resize(np.clip(gain * 128, 0, 255).astype(np.uint8), size)
    gains = cv2.merge([level, level, level, np.full_like(level, 128)])
    return cv2.multiply(layer, gains, scale=1 / 128)


def blurred(pixels: Pixels, sigma: float) -> Pixels:
    if sigma > 2.5:
        size = size_of(pixels)
        small = max(1, int(size[0] * 1.2 / sigma)), max(1, int(size[1] * 1.2 / sigma))
        return cv2.resize(cv2.GaussianBlur(resize(pixels, small), (0, 0), 1), size)
    return cv2.GaussianBlur(pixels, (0, 0), sigma) if sigma > 0.3 else pixels


def defocus(rng: Generator, layer: Pixels, sigma: float) -> Pixels:
    """Blur that grows towards some parts of the picture."""
    share = cv2.resize(np.clip(2 * clouds(rng, (16, 12), 2) - 0.5, 0, 1), size_of(layer))
    return cv2.blendLinear(blurred(layer, sigma), layer, share, 1 - share)


def speckle(picture: Pixels, places: Floats, radii: Floats, colour: Floats) -> Pixels:
    """Particles and bubbles."""
    layer = picture.copy()
    for (x, y), radius in zip((places * 8).astype(int).tolist(), radii.tolist(), strict=True):
        filled = -1 if radius < 5 else 1
        cv2.circle(layer, (x, y), int(radius * 8), colour.tolist(), filled, cv2.LINE_AA, 3)
    return cv2.addWeighted(layer, 0.65, picture, 0.35, 0)


def caption(rng: Generator, picture: Pixels) -> Pixels:
    """A camera's overlay, or a watermark."""
    layer = picture.copy()
    text = "".join(rng.choice(list(ascii_letters + "0123456789  :"), rng.integers(4, 14)))
    scale, ink = between(rng, 0.4, 1.6), (float(rng.choice([0, 128, 255, 255])),) * 3
    for _ in range(rng.integers(1, 6)):
        corner = (rng.uniform(-0.1, 1, 2) * size_of(picture)).astype(int).tolist()
        cv2.putText(layer, text, corner, int(rng.integers(5)), scale, ink, round(2 * scale))
    opacity = rng.uniform(0.25, 0.9)
    return cv2.addWeighted(layer, opacity, picture, 1 - opacity, 0)


def noisy(rng: Generator, picture: Pixels, level: int) -> Pixels:
    grain = np.frombuffer(rng.bytes(picture.size), np.uint8).reshape(picture.shape)
    return cv2.addWeighted(picture, 1, grain, level / 255, -level / 2)


def develop(rng: Generator, picture: Pixels) -> Pixels:
    """Sharpening, noise and compression."""
    if rng.random() < 0.15:
        amount = rng.uniform(0.3, 1.5)
        picture = cv2.addWeighted(picture, 1 + amount, blurred(picture, 1.5), -amount, 0)
    if rng.random() < 0.35:
        picture = noisy(rng, picture, int(between(rng, 4, 26)))
    if rng.random() < 0.3:
        data = np.frombuffer(encode_jpeg(picture, int(rng.integers(20, 75))), np.uint8)
        picture = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
    return picture
