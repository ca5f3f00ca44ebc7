"""What a lattice is made of: twine, knots, loose ends, ropes, seams and fouling, as strokes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from device.simulator.nets.lattice import Lattice, between, heading, scatter
from device.simulator.nets.view import Strokes
from haulcam.arrays import Bools, Floats

DYES = [(20, 20, 22), (45, 50, 50), (235, 235, 228), (190, 195, 190), (40, 130, 100),
        (50, 150, 170), (40, 80, 170), (225, 110, 40), (170, 45, 40), (175, 145, 95),
        (100, 80, 50), (150, 160, 110), (220, 205, 80), (130, 135, 140)]  # fmt: skip
GROWTHS = [(90, 100, 45), (115, 90, 50), (50, 55, 35), (170, 165, 120), (120, 60, 50)]


def dye(rng: Generator) -> Floats:
    if rng.random() < 0.15:
        return rng.uniform(0, 255, 3)
    return np.asarray(rng.choice(DYES) * rng.uniform(0.75, 1.15) * rng.uniform(0.92, 1.08, 3))


@dataclass(frozen=True)
class Twine:
    """Lengths are in bars."""

    colour: Floats
    width: float
    bar_px: float
    """Detail too fine to show at this scale is left out."""
    edge: float
    """How bright its edges are beside its middle; 1 for flat ink."""
    twisted: bool
    knot: float
    """The width of a knot, in widths of twine; 0 for knotless netting."""
    joint: float
    """Strands run together this far either side of a knot, which makes meshes six-sided."""
    bow: float

    @classmethod
    def pick(cls, rng: Generator, colour: Floats, bar_px: float, drawn: bool) -> Self:
        width = max(between(rng, 0.025, 0.3), rng.uniform(0.6, 1.2) / bar_px)
        outlined = drawn and rng.random() < 0.25
        return cls(
            colour,
            width,
            bar_px,
            edge=0.15 if outlined else 1 if drawn or rng.random() < 0.3 else rng.uniform(0.4, 0.9),
            twisted=rng.random() < (0.25 if drawn else 0.6),
            knot=min(rng.uniform(1.3, 3), 0.45 / width) if rng.random() < 0.55 else 0,
            joint=rng.uniform(0.05, 0.28) if rng.random() < 0.22 else 0,
            bow=between(rng, 0.005, 0.1),
        )

    def cord(self, points: Floats) -> list[Strokes]:
        """Lengths of this twine through each row of `points`."""
        width, colour = self.width, self.colour
        if width * self.bar_px < 2.2 or not len(points):
            return [Strokes(points, width, colour)]
        strokes = [Strokes(points, width, colour * self.edge)]
        if self.twisted:
            starts, steps = points[:, :-1].ravel(), np.diff(points).ravel()
            turns = int(np.clip(np.abs(steps).mean() / width, 1, 12))
            middles = starts[:, None] + steps[:, None] * (np.arange(turns) + 0.5) / turns
            slant = steps / (np.abs(steps) + 1e-6) * (0.45 + 0.3j) * width
            lays = (middles[..., None] + slant[:, None, None] * np.array([-1, 1])).reshape(-1, 2)
            strokes.append(Strokes(lays, width * 0.45, colour * 1.1 + 18))
        elif self.edge < 1:
            strokes.append(Strokes(points, width * 0.55, colour * 1.05 + 10))
        return strokes


def strands(
    rng: Generator, starts: Floats, towards: Floats, lengths: Floats, curl: float, joints: int = 5
) -> Floats:
    """Lines that set out along `towards`, and then wander."""
    count = len(starts)
    turns = rng.normal(0, curl, (count, 1)) + rng.normal(0, curl, (count, joints))
    steps = np.exp(1j * (np.angle(towards)[:, None] + np.cumsum(turns, axis=1)))
    return np.cumsum(np.c_[starts, steps * (lengths / joints)[:, None]], axis=1)


def bars_of(lattice: Lattice, joint: float) -> tuple[Floats, Bools]:
    """Both ends of every bar, and whether it is cut."""
    knots, reach = lattice.knots, _axis(lattice) * joint
    starts = np.r_[knots[:, :-1].ravel(), knots[:-1].ravel()] + reach
    ends = np.r_[knots[:, 1:].ravel(), knots[1:].ravel()] - reach
    return np.c_[starts, ends], np.concatenate([cut.ravel() for cut in lattice.cut()])


def weave(rng: Generator, twine: Twine, lattice: Lattice, bars: Floats) -> list[Strokes]:
    """Whole bars, and the knots at their ends."""
    joints = int(np.clip(twine.bar_px * twine.bow**0.5 / 1.6, 1, 5))
    along = np.linspace(0, 1, joints + 1, dtype=np.float32)
    bows = rng.normal(rng.normal(0, 0.6), 1, (len(bars), 1)) * np.sin(np.pi * along)
    bows += rng.normal(0, 0.7) * np.sin(2 * np.pi * along)
    lines = bars[:, :1] + np.diff(bars) * (along + 1j * twine.bow * bows)
    strokes = twine.cord(lines)
    if not (twine.joint or twine.knot):
        return strokes
    axis = _axis(lattice)
    reach = axis * twine.joint
    knots = np.unique(np.round(np.r_[bars[:, 0] - reach, bars[:, 1] + reach], 3))[:, None]
    if twine.joint:
        thick = replace(twine, width=twine.width * rng.uniform(1, 1.6))
        return strokes + thick.cord(knots + reach * np.array([-1, 1]))
    lumps = axis * rng.uniform(0, 0.9) + 0.2 * scatter(rng, knots.shape)
    thick = replace(twine, width=twine.width * twine.knot)
    return strokes + thick.cord(knots + lumps * twine.width * np.array([-1, 1]))


def loose_ends(rng: Generator, twine: Twine, lattice: Lattice) -> list[Strokes]:
    """What is left of the cut bars round each hole."""
    bars, cut = bars_of(lattice, twine.joint)
    both_ways = np.r_[bars[cut], bars[cut][:, ::-1]]
    strokes = []
    for hole in lattice.holes:
        rim = lattice.outline(hole)
        span = max(np.ptp(rim.real), np.ptp(rim.imag))
        held = np.abs(both_ways[:, :1] - rim).min(axis=1) < twine.joint + 1e-3
        stubs = both_ways[held & (rng.random(len(held)) < rng.choice([0, 0.5, 0.9, 1, 1, 1]))]
        longest = 0.45 if hole.kind == "break" else min(between(rng, 0.3, 1.8), 0.25 * span)
        lengths = longest * rng.uniform(0.2, 1, len(stubs))
        if hole.kind != "break" and rng.random() < 0.45:  # a few have run
            trailing = rng.random(len(stubs)) < rng.uniform(1, 6) / (len(stubs) + 1)
            lengths[trailing] = span * rng.uniform(0.15, 0.55, trailing.sum())
        curl = between(rng, 0.03, 0.45)
        towards = np.diff(stubs)[:, 0] * np.exp(1j * rng.normal(0, 1.5 * curl, len(stubs)))
        if rng.random() < 0.25:  # they hang, or stream in the current
            towards += rng.choice([1j, heading(rng)]) * rng.uniform(0.5, 2)
        ends = strands(rng, stubs[:, 0], towards, lengths, curl)
        strokes += twine.cord(ends)
        if rng.random() < 0.4:  # frayed
            tips = np.repeat(ends, 4, axis=0)
            reach = rng.uniform(0.3, 1, len(tips)) * min(5 * twine.width, longest * 0.6)
            fibres = strands(rng, tips[:, -1], tips[:, -1] - tips[:, -2], reach, 0.4, 3)
            strokes.append(Strokes(fibres, twine.width / 3, twine.colour * rng.uniform(0.9, 1.3)))
        if span > 5 and rng.random() < 0.25:  # torn netting rolls up along the rim
            for _ in range(rng.integers(1, 4)):
                rolled = rim + 0.18 * scatter(rng, len(rim))
                pairs = np.c_[rolled, np.roll(rolled, rng.integers(1, 3))]
                strokes += twine.cord(pairs[rng.random(len(pairs)) < 0.8])
        if span > 4 and rng.random() < 0.12:  # a strand that has held
            first = rng.integers(len(rim))
            start, end = rim[first], rim[first - int(len(rim) * rng.uniform(0.15, 0.45))]
            along = np.linspace(0, 1, 9)
            line = start + (end - start) * (along + 1j * rng.normal(0, 0.1) * np.sin(np.pi * along))
            strokes += twine.cord(np.c_[line[:-1], line[1:]])
    return strokes


def rope(
    rng: Generator, twine: Twine, through: complex, along: complex, reach: float
) -> list[Strokes]:
    """A rope, a selvedge or a laced seam, straight across the net."""
    steps = np.arange(-reach, reach, 0.5)
    if rng.random() < 0.3:
        stitches = rng.uniform(0.15, 0.6) * (-1) ** np.arange(len(steps))
        line = through + along * (steps + 1j * stitches) + 0.08 * scatter(rng, len(steps))
        width = twine.width * rng.uniform(1, 2)
    else:
        line = through + along * steps
        width = min(twine.width * between(rng, 1.2, 9), between(rng, 8, 30) / twine.bar_px)
    colour = twine.colour if rng.random() < 0.55 else dye(rng)
    made = replace(twine, width=max(width, twine.width), colour=colour, twisted=rng.random() < 0.7)
    line = line[:: max(1, int(2 * width))]
    strokes = made.cord(np.c_[line[:-1], line[1:]])
    if rng.random() < 0.15:  # floats or weights
        girth = made.width * rng.uniform(2, 4) + 0.3
        middles = line[:: max(1, int(len(line) * girth / reach * rng.uniform(1.5, 4))), None]
        ends = middles + along * girth * rng.uniform(0, 0.5) * np.array([-1, 1])
        strokes += replace(made, width=girth, colour=dye(rng), twisted=False).cord(ends)
    return strokes


def fouling(rng: Generator, twine: Twine, bars: Floats, span: float) -> list[Strokes]:
    """Growth on the twine: a patchy coat of lumps and tufts."""
    colour = rng.choice(GROWTHS) * rng.uniform(0.6, 1.3) if rng.random() < 0.5 else twine.colour
    numbers = scatter(rng, 4) * 6 / max(span, 6)
    patchy = np.sin((bars[:, :1] * numbers).real + rng.uniform(0, 7, 4)).mean(axis=1)
    chance = np.clip(rng.uniform(0.05, 0.7) + patchy, 0.02, 1)
    strokes = []
    for _ in range(int(np.clip(twine.bar_px / 5, 2, 9))):
        grown = bars[rng.random(len(bars)) < chance]
        roots = grown[:, 0] + np.diff(grown)[:, 0] * rng.random(len(grown))
        hairy = rng.random() < 0.5
        reach = rng.random(len(roots)) * (rng.uniform(0.1, 0.5) if hairy else 0.12)
        tufts = strands(rng, roots, scatter(rng, len(roots)) + 0.6j, reach, 0.4, 2)
        width = twine.width * 0.4 if hairy else min(twine.width * rng.uniform(1, 2.5), 0.35)
        strokes.append(Strokes(tufts, width, colour * rng.uniform(0.7, 1.25)))
    return strokes


def clump(rng: Generator, twine: Twine, at: complex, radius: float) -> list[Strokes]:
    """Weed, shells or a tangle on whole netting: no mesh shows there, yet it is no hole."""
    tangle = rng.random() < 0.3
    colour = twine.colour if tangle else rng.choice(GROWTHS) * rng.uniform(0.4, 1.4)
    strokes = []
    for _ in range(1 if tangle else 3):
        count = int(rng.integers(2, 9) if tangle else rng.integers(8, 40))
        roots = at + radius * 0.3 * scatter(rng, count)
        reach = radius * rng.random(count) * (2 if tangle else rng.uniform(0.1, 0.9))
        lines = strands(rng, roots, scatter(rng, count), reach, 0.4)
        width = twine.width if tangle else radius * between(rng, 0.04, 0.3)
        strokes.append(Strokes(lines, width, colour * rng.uniform(0.7, 1.25)))
    return strokes


def _axis(lattice: Lattice) -> complex:
    return complex((lattice.across + lattice.down) / abs(lattice.across + lattice.down))
