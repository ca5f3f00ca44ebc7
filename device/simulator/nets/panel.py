"""One piece of netting, put together: its edges, damage, ropes and growth."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.nets import twine as parts
from device.simulator.nets.lattice import Damage, Lattice, as_xy, between, heading
from device.simulator.nets.twine import Twine
from device.simulator.nets.view import Strokes, View
from haulcam.arrays import Floats

SMALLEST_MESH_PX = 4.5
"""Where the meshes are finer than this, nobody could label a hole, so none is made."""


class Panel:
    """Netting over `corners`. Give it its edges, then its holes, and then ask for its strokes."""

    def __init__(self, rng: Generator, twine: Twine, corners: Floats) -> None:
        self._rng, self._twine = rng, twine
        self._reach = float(np.abs(corners - corners.mean()).max())
        self.lattice = Lattice(rng, corners, between(rng, 0.004, 0.075))
        self._edges: list[tuple[complex, complex]] = []

    @property
    def outlines(self) -> list[Floats]:
        return [self.lattice.outline(hole) for hole in self.lattice.holes]

    @property
    def has_edges(self) -> bool:
        return bool(self._edges)

    def end_at(self, place: complex, outwards: complex) -> None:
        """Let the net end at the line through `place`."""
        self._edges.append((place, outwards))

    def damage(self, kind: Damage, at: complex, length: float, view: View) -> bool:
        """Make a hole, unless `view` would show it cut off, folded away or too finely meshed."""
        hole = self.lattice.plan_hole(self._rng, kind, at, length)
        if hole is None:
            return False
        rim = self.lattice.outline(hole)
        if any((_beyond(rim, *edge) > -1.5 - length / 4).any() for edge in self._edges):
            return False
        steps = np.array([0, self.lattice.across, self.lattice.down])
        around = np.r_[rim, rim.mean() + (rim - rim.mean()) * 1.5]
        pixels, bar_px = view.project(around[:, None] + steps)
        across, down = (pixels[:, 1:] - pixels[:, :1]).T
        mesh_px2 = (across.conjugate() * down).imag
        spread = mesh_px2 / bar_px[:, 0] ** 2 / self.lattice.mesh_area
        smallest_px = SMALLEST_MESH_PX * (1.6 if kind == "break" else 1)
        if (
            np.quantile(spread, 0.2) < 0.3
            or np.median(mesh_px2) < smallest_px**2
            or view.shows(rim, 0).mean() < (0.7 if length > 5 else 1)
        ):
            return False
        self.lattice.tear(self._rng, hole)
        return True

    def strokes(
        self, shows: Callable[[Floats], Floats], places: Iterable[complex], span: float, foul: bool
    ) -> list[Strokes]:
        """All that `shows`. Each of `places` gets a rope, a clump or a pucker."""
        rng, twine, lattice = self._rng, self._twine, self.lattice
        extras: list[Strokes] = []
        for place in places:
            choice, radius = rng.random(), max(span * between(rng, 0.02, 0.14), 0.5)
            if choice < 0.4:
                along = rng.choice([lattice.across, lattice.down, 1, 1j, heading(rng)])
                aside = [((rim - place) / along).imag for rim in self.outlines]
                if all(offset.min() > 0.5 or offset.max() < -0.5 for offset in aside):
                    extras += parts.rope(rng, twine, place, along, 2 * self._reach)
            elif self._is_clear(place, 1.5 * radius):
                if choice < 0.75:
                    extras += parts.clump(rng, twine, place, radius)
                elif radius > 1.5:
                    lattice.pucker(rng, place, radius)
        bars, cut = parts.bars_of(lattice, twine.joint)
        bars = bars[~cut & shows(bars[:, 0])]
        for place, outwards in self._edges:
            beyond = _beyond(bars, place, outwards)
            bars = (bars - np.maximum(beyond, 0) * outwards)[beyond.min(axis=1) < 0]
            if rng.random() < 0.75:
                extras += parts.rope(rng, twine, place, outwards * 1j, 2 * self._reach)
        strokes = parts.weave(rng, twine, lattice, bars) + parts.loose_ends(rng, twine, lattice)
        if rng.random() < 0.06:  # double twine
            offset = heading(rng) * min(1.5 * twine.width, 0.2)
            strokes += parts.weave(rng, replace(twine, knot=0), lattice, bars + offset)
        if foul:
            strokes += parts.fouling(rng, twine, bars, span)
        for extra in extras:
            within = shows(extra.points[:, 0]) | shows(extra.points[:, -1])
            for edge in self._edges:
                within &= _beyond(extra.points[:, 0], *edge) < 1
            strokes.append(extra._replace(points=extra.points[within]))
        return strokes

    def _is_clear(self, place: complex, reach: float) -> bool:
        point = place.real, place.imag
        return all(cv2.pointPolygonTest(as_xy(rim), point, True) < -reach for rim in self.outlines)


def _beyond(points: Floats, place: complex, outwards: complex) -> Floats:
    return np.asarray(((points - place) / outwards).real)
