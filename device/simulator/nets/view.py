"""From places on the net to pixels: sag, folds and perspective, and drawing through them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from device.simulator.nets.lattice import as_xy, between, heading
from haulcam.arrays import Floats, Pixels, Size

FINER = 2
"""Strokes are drawn this much larger and then shrunk, which smooths them at little cost."""
_SHIFT = 4


class Strokes(NamedTuple):
    """Lines of one width, in bars, and one colour."""

    points: Floats
    """(lines, points along each)."""
    width: float
    colour: Floats


class Wave(NamedTuple):
    """Moves each place by `push`, times the sine of its distance along `number`."""

    push: complex
    number: complex
    phase: float


def sag(rng: Generator, span: float, strain: float, folds: int = 0) -> list[Wave]:
    """Billows for a view `span` bars wide. A fold is a wave steep enough to double the netting."""

    def wave(length: float, steepness: float, along: complex, push: complex) -> Wave:
        number = 2 * np.pi / length
        return Wave(push * steepness / number, along * number, rng.uniform(0, 7))

    waves = [
        wave(max(span * share, 4), strain * rng.uniform(0.2, 1), heading(rng), heading(rng))
        for share in (between(rng, 1, 3), between(rng, 0.5, 1.5), between(rng, 0.15, 0.6))
    ]
    along = heading(rng) if rng.random() < 0.5 else 1 + 0j
    for _ in range(folds):
        along *= np.exp(1j * rng.normal(0, 0.2))
        length = max(span * between(rng, 0.2, 0.9), 5)
        waves.insert(0, wave(length, rng.uniform(0.4, 1.3) / folds**0.5, along, along))
    return waves


@dataclass(frozen=True)
class View:
    """A camera that looks at `centre`, where a bar is `abs(zoom)` pixels long."""

    size: Size
    zoom: complex
    """Its angle is the camera's roll."""
    tilt: complex = 0j
    """The way in which the net recedes, and how fast for each pixel."""
    waves: tuple[Wave, ...] = ()
    centre: complex = 0j

    @property
    def span(self) -> float:
        """The picture's longer side, in bars."""
        return max(self.size) / abs(self.zoom)

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """The pixel of each place, and how long a bar is there."""
        points = np.asarray(points, np.complex64)
        for push, number, phase in self.waves:
            angle = points.real * float(number.real) + points.imag * float(number.imag) + phase
            points = points + np.complex64(push) * np.sin(angle)
        flat = (points - np.complex64(self.centre)) * np.complex64(self.zoom)
        depth = np.maximum(1 + (flat * np.complex64(self.tilt).conjugate()).real, 0.2)
        return flat / depth + np.complex64(complex(*self.size) / 2), abs(self.zoom) / depth

    def place(self, pixels: Floats) -> Floats:
        """The places that show at `pixels`, but for the waves."""
        offset = pixels - complex(*self.size) / 2
        flat = offset / (1 - (offset * self.tilt.conjugate()).real)
        return np.asarray(flat / self.zoom + self.centre)

    def corners(self) -> Floats:
        """Places whose hull holds all that may be in view."""
        width, height = self.size
        corners = self.place(np.array([0, width, complex(width, height), 1j * height]))
        reach = sum(abs(wave.push) for wave in self.waves) + 1
        return np.asarray((corners[:, None] + reach * np.array([1, 1j, -1, -1j])).ravel())

    def shows(self, points: Floats, margin_bars: float = 1.5) -> Floats:
        pixels, bar_px = self.project(points)
        off = pixels - complex(*self.size) / 2
        beyond = np.maximum(abs(off.real) - self.size[0] / 2, abs(off.imag) - self.size[1] / 2)
        return np.asarray(beyond < margin_bars * bar_px)

    def paint(self, strokes: Iterable[Strokes]) -> Pixels:
        """The strokes as a sprite of the picture's size."""
        width, height = self.size
        canvas = np.zeros((FINER * height, FINER * width, 4), np.uint8)
        for points, stroke_width, colour in strokes:
            if not len(points):
                continue
            pixels, bar_px = self.project(points)
            lines = (as_xy(pixels) * (FINER << _SHIFT) - (1 << _SHIFT) / 2).astype(np.int32)
            widths = np.clip(np.rint(bar_px[:, 0] * stroke_width * FINER - 0.5), 1, 400)
            ink = [*np.clip(colour, 0, 255).tolist(), 255]
            for one in np.unique(widths):
                chosen = list(lines[widths == one])
                cv2.polylines(canvas, chosen, False, ink, int(one), cv2.LINE_8, _SHIFT)
        return cv2.resize(canvas, self.size, interpolation=cv2.INTER_AREA)
