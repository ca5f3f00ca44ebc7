"""Drawn animals, seen from above and heading right. No two are alike."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from device.simulator.canvas import Anatomy, Colour, Point, Sketch
from haulcam.arrays import Floats, Pixels

LANDMARKS = ["left", "right", "rostrum", "eye", "carapace", "tail"]
"""The sides of a crab's shell; and along a lobster, where `carapace` is the shell's rear edge."""


def crab(rng: Generator) -> Pixels:
    return crab_figure(rng)[0]


def crab_figure(rng: Generator) -> tuple[Pixels, Anatomy]:
    """The pale ones are called female, which gives a classifier something to learn."""
    shell = _shade(rng, [(165, 90, 55), (120, 70, 55), (190, 120, 80), (215, 190, 140)])
    sketch = Sketch()
    for side in (-1, 1):
        for leg in range(4):
            hip = (0.08 - 0.1 * leg, 0.34 * side)
            turns = np.array([85 + 20 * leg, 18, 28]) + rng.normal(0, 6, 3)
            sketch.limb(_joints(hip, turns * side, (0.28, 0.2, 0.15)), (0.08, 0.03), shell * 0.75)
        turns = np.array([35, -70, -25]) + rng.normal(0, 8, 3)
        arm = _joints((0.15, 0.36 * side), turns * side, (0.27, 0.24, 0.17))
        sketch.limb(arm[:3], (0.13, 0.2), shell * 1.1)
        for gape in (-0.04, 0.04):
            sketch.limb([arm[2] + gape, arm[3] + gape], (0.06, 0.06), (30, 24, 22))
    width = rng.uniform(0.48, 0.56)
    sketch.begin_body()
    for angle in np.linspace(-1.7, 1.7, 17):  # the pie-crust edge
        sketch.ellipse((0.31 * np.cos(angle), 0.95 * width * np.sin(angle)), (0.05, 0.05), shell)
    sketch.ellipse((0, 0), (0.33, width), shell)
    sketch.ellipse((0, 0), (0.2, width * 0.65), shell * 1.08)
    for side in (-1, 1):
        sketch.limb([(0.12, 0.12 * side), (0, 0.06 * side), (-0.14, 0.1 * side)], (0.015, 0.015),
                    shell * 0.7)  # fmt: skip
        sketch.ellipse((0.34, 0.08 * side), (0.02, 0.02), (15, 15, 15))
    reach = 0.95 * width + 0.05
    sex = "female" if shell.mean() > 115 else "male"
    return sketch.finish(rng), sketch.anatomy({"left": (0, -reach), "right": (0, reach)}, sex=sex)


def lobster(rng: Generator) -> Pixels:
    return lobster_figure(rng)[0]


def lobster_figure(rng: Generator) -> tuple[Pixels, Anatomy]:
    return _clawed(rng, _shade(rng, [(28, 38, 66), (34, 40, 44), (30, 48, 90)]), claw=0.11)


def nephrops(rng: Generator) -> Pixels:
    return _clawed(rng, _shade(rng, [(235, 140, 90), (240, 165, 125)]), claw=0.04)[0]


def _clawed(rng: Generator, shell: Floats, claw: float) -> tuple[Pixels, Anatomy]:
    sketch = Sketch()
    for side in (-1, 1):
        for leg in range(4):
            turns = np.array([70 + 16 * leg, 25]) + rng.normal(0, 7, 2)
            joints = _joints((0.14 - 0.08 * leg, 0.1 * side), turns * side, (0.2, 0.16))
            sketch.limb(joints, (0.04, 0.025), shell * 1.2)
        turns = np.array([50, -45, -12]) + rng.normal(0, 6, 3)
        arm = _joints((0.2, 0.1 * side), turns * side, (0.24, 0.16, 0.17))
        sketch.limb(arm, (0.07, 0.08), shell)
        sketch.ellipse(tuple(arm[3]), (0.23, claw), shell * 1.1, turns.sum() * side)
        sketch.limb([arm[3], arm[3] + (0.22, 0)], (0.012, 0.012), (200, 170, 120))
        feeler = _joints((0.42, 0.03 * side), side * rng.uniform(15, 35, 5), (0.12,) * 5)
        sketch.limb(feeler, (0.014, 0.008), (170, 70, 45))
    tail = _joints((-0.15, 0), [180, *rng.normal(rng.normal(0, 4), 1, 5)], (0.1,) * 6)
    sketch.begin_body()
    for spread in (-50, -25, 0, 25, 50):
        tip = _joints(tuple(tail[-1]), [180 + spread], (0.1,))[1]
        sketch.ellipse(tuple(tip), (0.11, 0.045), shell * 1.2, spread)
    for ring, joint in reversed(list(enumerate(tail))):
        sketch.ellipse(tuple(joint), (0.08, 0.145 - 0.007 * ring), shell * 0.5 + 55)
        sketch.ellipse((joint[0] + 0.012, joint[1]), (0.08, 0.145 - 0.007 * ring), shell)
    sketch.polygon([(0.3, -0.08), (0.5, 0), (0.3, 0.08)], shell)
    sketch.ellipse((0.1, 0), (0.28, 0.15), shell * 1.1)
    for x, y in rng.normal((0.1, 0), (0.11, 0.06), (25, 2)):
        sketch.ellipse((x, y), (0.005, 0.005), (205, 195, 160))
    tip = (tail[-1, 0] - 0.21, tail[-1, 1])
    points = {"rostrum": (0.5, 0), "eye": (0.36, 0), "carapace": (-0.18, 0), "tail": tip}
    return sketch.finish(rng), sketch.anatomy(points)


def round_fish(rng: Generator) -> Pixels:
    skin = _shade(rng, [(30, 30, 34), (55, 52, 55), (125, 115, 80), (150, 160, 170)])
    return _fish(rng, skin, girth=rng.uniform(0.08, 0.19), bend_deg=rng.normal(0, 4.5))


def flat_fish(rng: Generator) -> Pixels:
    skin = _shade(rng, [(125, 100, 65), (95, 85, 60)])
    return _fish(rng, skin, girth=rng.uniform(0.36, 0.46), bend_deg=0, spots=(225, 120, 40))


def _fish(
    rng: Generator, skin: Floats, girth: float, bend_deg: float, spots: Colour | None = None
) -> Pixels:
    spine = _joints((0, 0), [180, *np.linspace(0.3, 1.7, 23) * bend_deg], (0.066,) * 24)
    spine -= (spine.min(axis=0) + spine.max(axis=0)) / 2
    along = np.gradient(spine, axis=0) / 0.066
    across = along[:, ::-1] * (1, -1)
    widest = 0.4 if spots else rng.uniform(0.15, 0.35)
    places = np.array([0, 0.05, widest, widest + 0.25, 0.88, 1])
    half = np.interp(np.linspace(0, 1, 25), places, girth * np.array([0.2, 0.6, 1, 0.8, 0.2, 0.15]))
    sketch = Sketch()
    for side in (-1, 1):
        for root, reach in ((5, 0.09), (13, 0.05)):
            tip = spine[root + 2] + across[root] * side * (half[root] + reach)
            sketch.polygon([spine[root - 2], tip, spine[root + 2]], skin * 0.8)
        fork = spine[-1] + along[-1] * 0.14 + across[-1] * side * rng.uniform(0.05, 0.16)
        sketch.polygon([spine[-4], fork, spine[-1] + along[-1] * 0.04], skin * 0.85)
    flank = across * half[:, None]
    sketch.polygon(np.vstack([spine + flank, (spine - flank)[::-1]]), skin)
    sketch.limb(spine[2:-3], (girth * 0.6, girth * 0.1), skin * 0.75)
    sketch.ellipse(tuple(spine[2] + flank[2] * 0.5), (0.02, 0.02), (15, 15, 15))
    if spots:
        for x, y in rng.normal((0.15, 0), (0.22, 0.11), (12, 2)):
            sketch.ellipse((x, y), (0.02, 0.02), spots)
    return sketch.finish(rng)


def starfish(rng: Generator) -> Pixels:
    skin = _shade(rng, [(220, 110, 60), (170, 80, 120)])
    sketch = Sketch()
    for arm in range(5):
        turns = [72 * arm, *rng.normal(0, 7, 5)]
        sketch.limb(_joints((0, 0), turns, (0.14,) * 6), (0.32, 0.07), skin)
    return sketch.finish(rng)


def _shade(rng: Generator, palette: Sequence[Colour]) -> Floats:
    colour = palette[int(rng.integers(len(palette)))]
    return np.multiply(colour, rng.uniform(0.85, 1.15) * rng.uniform(0.94, 1.06, 3))


def _joints(start: Point, turns_deg: Sequence[float] | Floats, lengths: Sequence[float]) -> Floats:
    """The points of a line that turns by each angle and then runs for each length."""
    headings = np.radians(np.cumsum(turns_deg))
    steps = np.stack([np.cos(headings), np.sin(headings)], axis=1) * np.array(lengths)[:, None]
    return np.cumsum(np.vstack([start, steps]), axis=0)


ANIMALS: dict[str, Callable[[Generator], Pixels]] = {
    "crab": crab,
    "lobster": lobster,
    "nephrops": nephrops,
    "round fish": round_fish,
    "flat fish": flat_fish,
    "other": starfish,
    "fish": round_fish,
}
FIGURES = {"crab": crab_figure, "lobster": lobster_figure}
"""The animals that are drawn with their anatomy."""
