"""What comes between a net and its picture: light, water, what swims past, and the camera."""

from functools import cache
from string import ascii_letters

import cv2
import numpy as np
from numpy.random import Generator

from device.pictures import encode_jpeg, resize, size_of
from device.simulator import animals, props
from device.simulator.canvas import clouds, veil
from device.simulator.nets.lattice import as_xy, between, blob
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


def scrap(rng: Generator, texture: Pixels) -> Pixels:
    """Something of no known kind: an uneven shape, cut from `texture` or seen against the light."""
    side = 160
    shape = as_xy(blob(rng, rng.uniform(0.02, 0.4)))
    corners = (shape - shape.min(axis=0)) / np.ptp(shape, axis=0) * (side - 1)
    sprite: Pixels = np.zeros((side, side, 4), np.uint8)
    cv2.fillPoly(sprite, [corners.astype(np.int32)], (255,) * 4, cv2.LINE_AA)
    skin = cv2.convertScaleAbs(resize(texture, (side, side)), alpha=between(rng, 0.25, 1.8))
    sprite = cv2.multiply(sprite, cv2.cvtColor(skin, cv2.COLOR_RGB2RGBA), scale=1 / 255)
    return resize(sprite, (side, int(side * rng.uniform(0.25, 1))))


def film(rng: Generator, picture: Pixels, holes: list[Floats], colour: Floats) -> Pixels:
    """Slime, or the haze of very fine fibres, over all of the net but its holes."""
    size = size_of(picture)
    cover = clouds(rng, (size[0] // 8, size[1] // 8), int(rng.integers(2, 20)))
    cover = cv2.resize(np.clip(rng.uniform(0.1, 0.45) * (0.6 + 0.8 * cover), 0, 1), size)
    cv2.fillPoly(cover, [hole.astype(np.int32) for hole in holes], (0,))
    cover = cv2.blur(cover, (5, 5))
    sheet = np.full_like(picture, np.clip(colour, 0, 255))
    return cv2.blendLinear(sheet, picture, cover, 1 - cover)


def shadowed(rng: Generator, backdrop: Pixels, layer: Pixels, bar_px: float) -> Pixels:
    """The ground with the shadow of a net that lies just above it."""
    shift = np.rint(rng.normal(0, 1 + 0.12 * bar_px, 2)).astype(int).tolist()
    shadow = blurred(np.roll(cv2.extractChannel(layer, 3), shift, (0, 1)), between(rng, 0.5, 3))
    light = 255 - cv2.convertScaleAbs(shadow, alpha=rng.uniform(0.2, 0.7))
    return cv2.multiply(backdrop, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), scale=1 / 255)


def glare(rng: Generator, picture: Pixels, place: Floats, radius_px: float) -> Pixels:
    """The sun or a lamp, behind which the twine fades away."""
    x, y = np.meshgrid(*(np.linspace(0, side, side // 8) for side in size_of(picture)))
    away = np.hypot(x - place[0], y - place[1]) / radius_px
    return veil(picture, rng.uniform(0.7, 1.4) / (1 + away**2) ** 1.5, rng.uniform(225, 255, 3))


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
