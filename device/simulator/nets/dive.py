"""A camera that swims over a net in overlapping lanes, so that it comes back to some holes."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from device.frame import RgbFrame
from device.simulator.canvas import clouds, paste, veil
from device.simulator.nets import backdrops, optics
from device.simulator.nets.lattice import Damage, as_xy, between, heading
from device.simulator.nets.panel import Panel
from device.simulator.nets.twine import Twine
from device.simulator.nets.view import View, sag
from haulcam.arrays import Floats, Pixels, Size

SIZE = (960, 540)
MAX_HOLES = 40
HOLES_A_LANE = 3
LANE_LENGTH, LANE_SPACING = 2.0, 0.6
"""In the picture's widths, and in its heights."""


class Passage(NamedTuple):
    """One hole of a dive's truth. It may be out of view for a while between the two frames."""

    first_frame: int
    last_frame: int
    kind: Damage
    meshes: float


class Dive:
    """Draws any of its frames on demand; the same seed always gives the same pixels."""

    fps = 15.0

    def __init__(self, seed: int, holes: int, size: Size = SIZE) -> None:
        self.size, self._seed = size, seed
        self._rng = rng = np.random.default_rng([seed, 2**32])
        bar_px = max(max(size) / between(rng, 22, 70), 10)
        slant = heading(rng) * rng.uniform(0, 0.25) * 2 / float(np.hypot(*size))
        waves = sag(rng, max(size) / bar_px, rng.uniform(0.03, 0.15))
        self._view = View(size, bar_px, slant, tuple(waves))
        self._path = self._swim(max(2, ceil(holes / HOLES_A_LANE)))
        self._sea = np.clip(backdrops.water_colour(rng), 20, 200)
        self._water = backdrops.water(rng, size, self._sea)
        dark = self._water.mean() > 110
        colour = self._sea * 0.25 if dark else self._sea * 0.5 + rng.uniform(110, 150)
        self._weave(Twine.pick(rng, colour, bar_px, drawn=False), holes)
        self._fish = [optics.passer_by(rng, fish=True) for _ in range(3)]
        self._swimming = rng.random((3, 4))
        self._particles = rng.random((120, 3))
        self._billows = clouds(rng, (32, 24), 4)
        self._murk = rng.uniform(0.05, 0.35)
        self.clouded_s = len(self) / self.fps * rng.uniform(0.2, 0.8) + np.array([0, 1.0])
        """When sediment hides everything."""

    def __len__(self) -> int:
        return len(self._path)

    def __iter__(self) -> Iterator[RgbFrame]:
        for index in range(len(self)):
            yield RgbFrame(self.draw(index), index, index / self.fps)

    @property
    def truth(self) -> list[Passage]:
        """In the order of `outlines`."""
        rims, lattice = self._panel.outlines, self._panel.lattice
        middles = np.array([rim.mean() for rim in rims])
        seen = np.array([self.view(index).shows(middles, 0) for index in range(len(self))])
        return [
            Passage(
                int(frames.argmax()),
                len(self) - 1 - int(frames[::-1].argmax()),
                hole.kind,
                round(cv2.contourArea(as_xy(rim)) / lattice.mesh_area, 1),
            )
            for hole, rim, frames in zip(lattice.holes, rims, seen.T, strict=True)
        ]

    def outlines(self, index: int) -> list[Floats]:
        """Every hole in a frame's pixels, whether or not it is in view."""
        return [as_xy(self.view(index).project(rim)[0]) for rim in self._panel.outlines]

    def view(self, index: int) -> View:
        """The camera rolls and closes in a little, and the net billows."""
        time_s, still = index / self.fps, self._view
        sway = 0.1 * np.sin(0.5 * time_s + self._seed) + 0.08j * np.sin(0.7 * time_s)
        waves = tuple(w._replace(phase=w.phase + 0.3 * np.sin(time_s)) for w in still.waves)
        return replace(still, zoom=still.zoom * np.exp(sway), waves=waves, centre=self._path[index])

    def draw(self, index: int) -> Pixels:
        time_s, view = index / self.fps, self.view(index)
        reach = np.abs(view.corners() - view.centre).max()
        near = (
            one._replace(points=one.points[np.abs(one.points[:, 0] - view.centre) < reach])
            for one in self._strokes
        )
        shown = (one._replace(points=one.points[view.shows(one.points[:, 0], 6)]) for one in near)
        picture = optics.lay(self._water, optics.blurred(view.paint(shown), 0.7))
        travel = as_xy(np.array(view.centre * abs(self._view.zoom))) / self.size
        for sprite, (start, depth, pace, length) in zip(self._fish, self._swimming, strict=True):
            x = (3 * start + (0.1 + 0.3 * pace) * time_s - 1.3 * travel[0]) % 3 - 1
            y = (depth - 1.3 * travel[1]) % 1.4 - 0.2
            centre = x * self.size[0], y * self.size[1]
            paste(picture, sprite, centre, self.size[0] * (0.12 + 0.25 * length))
        nearness = 1 + self._particles[:, 2:]
        drifted = (self._particles[:, :2] + (0.02 * time_s - travel) * nearness) % 1 * self.size
        picture = optics.speckle(picture, drifted, nearness[:, 0] ** 2 * 0.7, self._sea / 2 + 150)
        start_s, end_s = self.clouded_s
        cloud = np.clip(1 + 4 * min(time_s - start_s, end_s - time_s), 0, 1)
        density = self._murk * (0.7 + 0.6 * self._billows) + cloud
        picture = veil(picture, density, self._sea)
        return optics.noisy(np.random.default_rng([self._seed, index]), picture, 8)

    def _swim(self, lanes: int) -> Floats:
        """The place at the middle of each frame: at an uneven pace, with stops."""
        rng = self._rng
        width, height = np.divide(self.size, abs(self._view.zoom))
        ends = [(lane + end) % 2 * width * LANE_LENGTH + 1j * lane * height * LANE_SPACING
                for lane in range(lanes) for end in (0, 1)]  # fmt: skip
        along = np.r_[0, np.cumsum(np.abs(np.diff(ends)))]
        speed = width * rng.uniform(0.2, 0.5) / self.fps
        times = np.arange(int(2 * along[-1] / speed)) / self.fps
        pace = np.maximum(1 + 1.1 * np.sin(times * rng.uniform(0.5, 1) + rng.uniform(0, 7)), 0)
        swum = np.cumsum(speed * pace)
        path = np.interp(swum[swum < along[-1]], along, np.array(ends))
        smooth = np.convolve(np.pad(path, 4, "edge"), np.ones(9) / 9, "valid")
        return np.asarray(smooth + 0.02j * height * np.sin(2.1 * times[: len(smooth)]))

    def _weave(self, twine: Twine, holes: int) -> None:
        rng, span = self._rng, self._view.span
        corners = np.concatenate([self.view(index).corners() for index in range(0, len(self), 3)])
        self._panel = panel = Panel(rng, twine, corners)
        for _ in range(100 * holes):
            if len(panel.lattice.holes) == holes:
                break
            view = self.view(int(rng.integers(5, len(self) - 5)))
            at = complex(view.place(np.array(complex(*(rng.uniform(0.25, 0.75, 2) * self.size)))))
            kind: Damage = ("break", "tear", "hole")[rng.integers(3)]
            panel.damage(kind, at, 2 if kind == "break" else between(rng, 3, span / 6), view)
        places = rng.choice(self._path, len(self) // 40) + span * 0.2j * rng.uniform(-1, 1)
        foul = rng.random() < 0.5
        self._strokes = panel.strokes(lambda points: np.isfinite(points), places, span, foul)
