"""Single pictures of nets, with the outline of each hole. No two share a net or a setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.canvas import clouds, paste, veil
from device.simulator.nets import backdrops, optics
from device.simulator.nets.lattice import Damage, as_xy, between, heading
from device.simulator.nets.panel import Panel
from device.simulator.nets.twine import Twine, dye
from device.simulator.nets.view import View, sag
from haulcam.arrays import Floats, Pixels, Size

CLASSES = ["damage"]
NO_NET, INTACT = 0.04, 0.2
"""Shares of the pictures."""
FINEST_BAR_PX = 6.5
FAINTEST = 7.0
"""The least that the twine round a hole stands out, as an RMS of grey levels."""
MOST_HIDDEN, MOST_CHOKED = 0.2, 0.6


class Still(NamedTuple):
    rgb: Pixels
    outlines: list[Floats]
    """For each hole, (n, 2) pixels: the knots round it, cut off at the picture's sides."""
    kinds: list[Damage]
    meshes: list[float]
    """The area of each hole, in meshes."""


def draw_still(rng: Generator, size: Size, photographs: Sequence[Path] = ()) -> Still:
    """A damaged net, a whole one, or none. `photographs` serve as some of the backgrounds."""
    choice = rng.random()
    holes = 0 if choice < NO_NET + INTACT else int(rng.choice([1, 1, 1, 2, 2, 3, 5]))
    while True:
        if still := _attempt(rng, size, photographs, holes, netted=choice >= NO_NET):
            return still


def _attempt(
    rng: Generator, size: Size, photographs: Sequence[Path], holes: int, netted: bool
) -> Still | None:
    """None if a hole has come out too faint or too choked for anyone to label."""
    setting = rng.choice(["water", "air", "drawing"], p=[0.5, 0.28, 0.22])
    drawn, sea = setting == "drawing", backdrops.water_colour(rng)
    backdrop = _backdrop(rng, size, setting, sea, photographs)
    colour = _contrasting(rng, backdrop, drawn)
    # Middling meshes are the commonest, and the finest are dear to draw.
    bar_px = FINEST_BAR_PX * (min(size) / 3.2 / FINEST_BAR_PX) ** rng.beta(1.3, 1.8)
    twine = Twine.pick(rng, colour, bar_px, drawn)
    if netted and not drawn and rng.random() < (0.05 if holes else 0.2):
        backdrop = _far_side(rng, backdrop, twine, faint=holes > 0)
    view = _view(rng, size, bar_px, folded=rng.random() < (0.15 if holes else 0.4))
    panel = _panel(rng, view, twine, holes)
    if holes and not panel.outlines:
        return None
    places = view.place(_anywhere(rng, size, rng.choice([0, 0, 0, 1, 2, 4]) // (1 + 2 * drawn)))
    foul = rng.random() < {"water": 0.45, "air": 0.08, "drawing": 0}[setting]
    layer = view.paint(panel.strokes(view.shows, places, view.span, foul) if netted else [])
    outlines = [_clipped(as_xy(view.project(rim)[0]), size) for rim in panel.outlines]
    kinds = [hole.kind for hole in panel.lattice.holes]
    if not all(_is_open(layer, *hole, bar_px) for hole in zip(outlines, kinds, strict=True)):
        return None
    if not drawn:
        layer = _lit(rng, layer, twine)
    if setting != "water" and rng.random() < 0.15:
        backdrop = optics.shadowed(rng, backdrop, layer, bar_px)
    if netted and not drawn and not panel.has_edges and rng.random() < 0.12:
        backdrop = optics.film(rng, backdrop, outlines, colour * rng.uniform(0.5, 1))
    picture = optics.lay(backdrop, layer)
    murk = between(rng, 0.08, 0.7) if setting == "water" else 0
    if not all(_shows(picture, backdrop, one, bar_px, 1 - murk) for one in outlines):
        return None
    if rng.random() < (0.15 if drawn else 0.5):
        picture = _obstruct(rng, picture, outlines, setting == "water", photographs)
    if not drawn and rng.random() < 0.12:
        picture = _dazzle(rng, picture, outlines)
    if murk:
        picture = _submerge(rng, picture, sea, murk)
    if rng.random() < 0.12:
        picture = optics.caption(rng, picture)
    areas = [cv2.contourArea(as_xy(rim)) / panel.lattice.mesh_area for rim in panel.outlines]
    return Still(optics.develop(rng, picture), outlines, kinds, areas)


def _backdrop(
    rng: Generator, size: Size, setting: str, sea: Floats, photographs: Sequence[Path]
) -> Pixels:
    if setting == "drawing":
        return backdrops.paper(rng, size)
    if rng.random() < (0.55 if setting == "water" else 0.15):
        picture = backdrops.water(rng, size, sea if setting == "water" else dye(rng))
    elif photographs and rng.random() < 0.65:
        picture = backdrops.photograph(rng, size, photographs)
    else:
        picture = backdrops.ground(rng, size)
    for _ in range(rng.choice([0, 0, 0, 1, 3, 8])):
        sprite = optics.passer_by(rng, fish=setting == "water")
        x, y = rng.random(2) * size
        paste(picture, sprite, (x, y), max(size) * between(rng, 0.06, 0.5), rng.uniform(0, 360))
    if setting == "water":
        picture = veil(picture, np.full((2, 2), rng.uniform(0, 0.7)), np.clip(sea, 0, 255))
    return optics.blurred(picture, between(rng, 0.3, 10))


def _contrasting(rng: Generator, backdrop: Pixels, drawn: bool) -> Floats:
    behind: Floats = np.array(cv2.mean(backdrop)[:3])
    if drawn and rng.random() < 0.65:
        return np.full(3, rng.uniform(0, 50) if behind.mean() > 110 else rng.uniform(200, 255))
    if rng.random() < 0.25:  # a silhouette, or twine lit by the same light as the water
        gain = rng.uniform(0.1, 0.55) if rng.random() < behind.mean() / 180 else 2.2
        return np.asarray(behind * gain)
    colours = (dye(rng) for _ in range(20))
    return next((one for one in colours if abs((one - behind).mean()) > 35), 255 - behind)


def _view(rng: Generator, size: Size, bar_px: float, folded: bool) -> View:
    slant = rng.uniform(0, 0.55 if bar_px > 10 else 0.3) if rng.random() < 0.6 else 0
    strain = between(rng, 0.02, 0.42) if rng.random() < 0.9 else 0
    waves = sag(rng, max(size) / bar_px, strain, int(rng.integers(1, 4)) if folded else 0)
    return View(size, bar_px, heading(rng) * slant * 2 / float(np.hypot(*size)), tuple(waves))


def _panel(rng: Generator, view: View, twine: Twine, holes: int) -> Panel:
    panel = Panel(rng, twine, view.corners())
    width, height = np.divide(view.size, abs(view.zoom))
    if rng.random() < (0.15 if holes else 0.35):
        turn = np.exp(1j * rng.normal(0, 0.3))
        for side in rng.permutation(4)[: rng.choice([1, 1, 1, 2, 4])]:
            outwards = complex(1j**side * turn)
            panel.end_at(outwards * (width, height)[side % 2] * rng.uniform(0.15, 0.47), outwards)
    shorter = min(width, height)
    for _ in range(6 * holes):
        if len(panel.lattice.holes) == holes:
            break
        kind: Damage = ("break", "tear", "hole")[rng.choice(3, p=[0.2, 0.22, 0.58])]
        longest = max(shorter * 0.85 / holes**0.5, 2.1)
        length = 2 if kind == "break" else 2 * (longest / 2) ** rng.beta(1.4, 1)
        spread = max(0.95 - length / shorter, 0.25)
        pixel = complex(*((0.5 + spread * rng.uniform(-0.5, 0.5, 2)) * view.size))
        panel.damage(kind, complex(view.place(np.array(pixel))), length, view)
    return panel


def _far_side(rng: Generator, backdrop: Pixels, twine: Twine, faint: bool) -> Pixels:
    """More netting behind: the other wall of a cage, or the rest of a heap."""
    bar_px = max(twine.bar_px * rng.uniform(0.4, 0.7 if faint else 1), FINEST_BAR_PX)
    view = _view(rng, backdrop.shape[1::-1], bar_px, folded=rng.random() < 0.6)
    strokes = _panel(rng, view, twine, 0).strokes(view.shows, [], view.span, foul=False)
    layer = cv2.convertScaleAbs(view.paint(strokes), alpha=rng.uniform(0.2, 0.5 if faint else 1))
    return optics.lay(backdrop, optics.blurred(layer, between(rng, 0.3, 2.5)))


def _lit(rng: Generator, layer: Pixels, twine: Twine) -> Pixels:
    layer = optics.shade(rng, layer)
    most = min(twine.bar_px * 0.09, 4)
    if rng.random() < 0.25:
        return optics.defocus(rng, layer, rng.uniform(0.7, 1.5) * most)
    return optics.blurred(layer, between(rng, 0.25, most))


def _is_open(layer: Pixels, outline: Floats, kind: Damage, bar_px: float) -> bool:
    """Whether growth and loose ends have left a hole clearer than the netting round it."""
    low = np.maximum(outline.min(axis=0) - 2 * bar_px, 0).astype(int)
    high = (outline.max(axis=0) + 2 * bar_px).astype(int)
    twine = np.ascontiguousarray(layer[low[1] : high[1], low[0] : high[0], 3])
    mask = np.zeros_like(twine)
    cv2.fillPoly(mask, [np.rint(outline - low).astype(np.int32)], (255,))
    within, around = (cv2.mean(twine, part)[0] / 255 for part in (mask, ~mask))
    return within < min(MOST_CHOKED, around * (1.1 if kind == "break" else 0.85))


def _shows(picture: Pixels, backdrop: Pixels, outline: Floats, bar_px: float, clear: float) -> bool:
    """Whether the twine stands out, from flat water and from clutter, on most sides of a hole."""
    signals = []
    reach = int(1.5 * bar_px)
    for x, y in outline[:: max(1, len(outline) // 6)].astype(int).tolist():
        near = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        behind = backdrop[near]
        twine = cv2.norm(picture[near], behind) / behind.size**0.5
        clutter = cv2.norm(behind, cv2.blur(behind, (7, 7))) / behind.size**0.5
        signals.append(twine * clear > FAINTEST and twine > 1.2 * clutter)
    return bool(np.mean(signals) > 0.7)


def _obstruct(
    rng: Generator, picture: Pixels, outlines: list[Floats], fish: bool, photographs: Sequence[Path]
) -> Pixels:
    """Put things in front of the net, but hide little of any hole."""
    size, original = picture.shape[1::-1], picture
    boxes = [cv2.boundingRect(outline) for outline in outlines]
    for _ in range(rng.choice([1, 1, 2, 4])):
        covered = picture.copy()
        x, y = rng.random(2) * size
        if rng.random() < 0.6:
            sprite = optics.passer_by(rng, fish and rng.random() < 0.8)
        elif photographs:
            sprite = optics.scrap(rng, backdrops.photograph(rng, (160, 160), photographs))
        else:
            sprite = optics.scrap(rng, backdrops.ground(rng, (160, 160)))
        paste(covered, sprite, (x, y), max(size) * between(rng, 0.06, 0.6), rng.uniform(0, 360))
        changed = covered[..., 1] != original[..., 1]
        if all(changed[y : y + h, x : x + w].mean() < MOST_HIDDEN for x, y, w, h in boxes):
            picture = covered
    return picture


def _dazzle(rng: Generator, picture: Pixels, outlines: list[Floats]) -> Pixels:
    size = picture.shape[1::-1]
    place, radius_px = rng.random(2) * size, max(size) * between(rng, 0.04, 0.25)
    clear = all(cv2.pointPolygonTest(one, place.tolist(), True) < -radius_px for one in outlines)
    return optics.glare(rng, picture, place, radius_px) if clear else picture


def _submerge(rng: Generator, picture: Pixels, sea: Floats, murk: float) -> Pixels:
    size = picture.shape[1::-1]
    if rng.random() < 0.45:
        count = int(between(rng, 10, 250))
        radii = 0.5 / rng.uniform(0.004, 1, count) ** 0.5
        picture = optics.speckle(picture, rng.random((count, 2)) * size, radii, sea * 0.5 + 150)
    density = murk * (0.75 + 0.5 * clouds(rng, (32, 24), int(rng.integers(2, 5))))
    return veil(picture, density, np.clip(sea, 0, 255))


def _anywhere(rng: Generator, size: Size, count: int) -> Floats:
    return np.asarray(rng.random(count) * size[0] + 1j * rng.random(count) * size[1])


def _clipped(outline: Floats, size: Size) -> Floats:
    """A polygon without what lies beyond the picture, one side after another."""
    for axis, sign, limit in ((0, -1, 0), (1, -1, 0), (0, 1, size[0]), (1, 1, size[1])):
        over = sign * outline[:, axis] - limit
        if over.min() < 0 < over.max():
            following, next_over = np.roll(outline, -1, axis=0), np.roll(over, -1)
            crosses = over * next_over < 0
            share = over / np.where(crosses, over - next_over, 1)
            crossings = outline + (following - outline) * share[:, None]
            outline = np.stack([outline, crossings], axis=1)[np.c_[over <= 0, crosses]]
    return np.clip(outline, 0, size).astype(np.float32)
