"""Netting as a grid of knots, and the holes torn in it.

Places on the net are complex numbers, in units of one bar: the twine between two knots.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from haulcam.arrays import Bools, Floats, Ints

Damage = Literal["break", "tear", "hole"]
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Hole:
    kind: Damage
    rim: tuple[Ints, Ints]
    """The row and column of each knot round it, in order."""


def between(rng: Generator, low: float, high: float) -> float:
    """A random size, as likely to be in any one octave as in another."""
    return float(low * (high / low) ** rng.random())


def heading(rng: Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def scatter(rng: Generator, shape: int | tuple[int, ...]) -> Floats:
    """Random steps in any direction, about 1 long."""
    return rng.standard_normal(shape, np.float32) + 1j * rng.standard_normal(shape, np.float32)


def as_xy(points: Floats) -> Floats:
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)


class Lattice:
    """Knots that cover `corners`. A mesh is the opening between four of them."""

    def __init__(self, rng: Generator, corners: Floats, unevenness: float) -> None:
        square = rng.random() < 0.5
        spread = np.radians(45 if square else rng.uniform(22, 45))
        # People hang nets, and hold cameras, more or less straight.
        upright = np.pi / 4 * (rng.integers(2) if square else 2 * rng.integers(2))
        turn = rng.uniform(0, np.pi) if rng.random() < 0.35 else upright + rng.normal(0, 0.05)
        self.across, self.down = np.exp(1j * (turn + np.array([-spread, spread]))).tolist()
        self.mesh_area = float(np.sin(2 * spread))
        self._origin = 0j
        reach = self._cells(corners)
        low, high = np.floor(reach.min(axis=0)) - 1 - rng.random(2), np.ceil(reach.max(axis=0)) + 2
        self._origin = low[0] * self.across + low[1] * self.down
        columns, rows = (high - low).astype(int) + 1
        grid = np.arange(columns) * self.across + np.arange(rows)[:, None] * self.down
        self._rest = (self._origin + grid).astype(np.complex64)
        self.knots = self._rest + unevenness * scatter(rng, grid.shape)
        for lines in ((rows, 1), (1, columns)):  # whole strands lie a little off, too
            self.knots += 0.5 * unevenness * scatter(rng, lines)
        self._gone = np.zeros((rows - 1, columns - 1), np.uint8)
        self.holes: list[Hole] = []

    def outline(self, hole: Hole) -> Floats:
        return np.asarray(self.knots[hole.rim])

    def cut(self) -> tuple[Bools, Bools]:
        """Whether each bar along a row, and each along a column, is broken."""
        return _bars_within(self._gone)

    def plan_hole(self, rng: Generator, kind: Damage, at: complex, length: float) -> Hole | None:
        """Damage about `length` bars long, or None where there is no room for it."""
        meshes = np.zeros_like(self._gone)
        column, row = np.floor(self._cells(np.array([at]))[0]).astype(int).tolist()
        if kind == "break":
            path = [(column, row)]
            for _ in range(rng.choice([1, 1, 2, 3, 4])):
                step = ((0, 1), (1, 0), (0, -1), (-1, 0))[rng.integers(4)]
                path.append((path[-1][0] + step[0], path[-1][1] + step[1]))
            cv2.polylines(meshes, [np.array(path, np.int32)], False, (1,), 1, cv2.LINE_4)
        elif kind == "tear":
            along = rng.choice([self.across, self.down, heading(rng), heading(rng)])
            turns = np.cumsum(rng.normal(0, rng.choice([0.03, 0.25, 0.6]), 5))
            line = np.cumsum(np.r_[0, along * np.exp(1j * turns) * length / 5])
            cells = np.floor(self._cells(line - line.mean() + at)).astype(np.int32)
            cv2.polylines(meshes, [cells], False, (1,), 1, cv2.LINE_4)
            if length > 9 and rng.random() < 0.6:
                meshes = cv2.dilate(meshes, np.ones((1 + int(length / rng.uniform(6, 14)),) * 2))
        else:
            rim = self._cells(at + blob(rng, rng.uniform(0.05, 0.4)) * length / 2) - 0.5
            cv2.fillPoly(meshes, [np.rint(rim).astype(np.int32)], (1,), cv2.LINE_4)
        left, top, width, height = cv2.boundingRect(meshes)
        inside = min(left, top, meshes.shape[1] - left - width, meshes.shape[0] - top - height) > 0
        near = cv2.dilate(meshes, _SQUARE, iterations=2 + int(length / 8))
        if width * height < 2 or not inside or (near & self._gone).any():
            return None
        return Hole(kind, _rim(meshes))

    def tear(self, rng: Generator, hole: Hole) -> None:
        """Cut the bars in `hole`, and let the netting round it gape and go slack."""
        rows, columns = hole.rim
        fine = np.zeros((2 * len(self._gone) + 1, 2 * self._gone.shape[1] + 1), np.uint8)
        cv2.fillPoly(fine, [2 * np.stack([columns, rows], axis=1).astype(np.int32)], (1,))
        meshes = fine[1::2, 1::2].copy()
        self._gone |= meshes
        self.holes.append(hole)
        span = int(max(np.ptp(rows), np.ptp(columns)))
        margin = 3 + span // 2
        top, left = max(0, rows.min() - margin), max(0, columns.min() - margin)
        bottom, right = rows.max() + margin, columns.max() + margin
        window = np.s_[top : bottom + 1, left : right + 1]
        meshes = meshes[top:bottom, left:right]
        if rng.random() < 0.8:
            steps = int(min(2 + span**2 * rng.uniform(0.1, 0.8), 90))
            pull = _relaxed(self._rest[window], meshes, steps)
            self.knots[window] += pull * rng.uniform(0.2, 1)
        away = cv2.distanceTransform(np.pad(1 - meshes, (0, 1), constant_values=1), cv2.DIST_L2, 3)
        slack = np.exp(-away / (0.7 + span * rng.uniform(0.03, 0.15)))
        self.knots[window] += slack * _crumple(rng, slack.shape, min(span, 14) / 6)

    def pucker(self, rng: Generator, at: complex, radius: float) -> None:
        """Crumple or stretch a patch without breaking it."""
        offset = self._rest - at
        weight = np.exp(-((np.abs(offset) / radius) ** 2))
        bulge = offset * rng.uniform(-0.6, 0.4)
        self.knots += weight * (bulge + _crumple(rng, offset.shape, min(radius / 4, 1.2)))

    def _cells(self, points: Floats) -> Floats:
        """Column and row, with their fractions."""
        basis = as_xy(np.array([self.across, self.down]))
        return np.asarray(as_xy(points - self._origin) @ np.linalg.inv(basis))


def blob(rng: Generator, roughness: float) -> Floats:
    """The outline of an irregular patch that reaches about 1 from its middle."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    orders = np.arange(2, 10)[:, None]
    waves = np.cos(orders * angles + rng.uniform(0, 7, (8, 1))) * rng.normal(0, 1.6, (8, 1))
    radius = np.exp(roughness * (waves / orders).sum(axis=0))
    flat = np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.4, 1)
    return np.asarray(flat * radius / np.quantile(radius, 0.8) * heading(rng))


def _bars_within(meshes: Ints) -> tuple[Bools, Bools]:
    padded = np.pad(meshes > 0, 1)
    return padded[:-1, 1:-1] & padded[1:, 1:-1], padded[1:-1, :-1] & padded[1:-1, 1:]


def _rim(meshes: Ints) -> tuple[Ints, Ints]:
    """The knots round the largest patch of `meshes`."""
    # On a grid twice as fine, knots have even places and meshes odd ones.
    fine = np.zeros((2 * len(meshes) + 1, 2 * meshes.shape[1] + 1), np.uint8)
    fine[1::2, 1::2] = meshes
    contours, _ = cv2.findContours(
        cv2.dilate(fine, _SQUARE), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    here = max(contours, key=len).reshape(-1, 2)
    # A contour cuts inner corners, but of any two neighbours on it, each axis is even in one.
    knots = np.where(here % 2 == 0, here, np.roll(here, -1, axis=0)) // 2
    knots = knots[(knots != np.roll(knots, 1, axis=0)).any(axis=1)]
    return knots[:, 1], knots[:, 0]


def _relaxed(rest: Floats, meshes: Ints, steps: int) -> Floats:
    """How far each knot of a taut net moves when the bars within `meshes` no longer pull."""
    in_rows, in_columns = ((~cut).astype(np.float32) / 4.5 for cut in _bars_within(meshes))
    knots = rest.copy()
    for _ in range(steps):
        across = (knots[1:-1, 1:] - knots[1:-1, :-1]) * in_rows[1:-1]
        down = (knots[1:, 1:-1] - knots[:-1, 1:-1]) * in_columns[:, 1:-1]
        knots[1:-1, 1:-1] += across[:, 1:] - across[:, :-1] + down[1:] - down[:-1]
    return np.asarray(knots - rest)


def _crumple(rng: Generator, shape: tuple[int, ...], size: float) -> Floats:
    coarse = rng.standard_normal((shape[0] // 3 + 2, shape[1] // 3 + 2, 2), np.float32)
    smooth = cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
    steps = size * smooth.view(np.complex64)[..., 0] + 0.4 * scatter(rng, shape)
    return np.asarray(steps * rng.uniform(0, 0.4))
