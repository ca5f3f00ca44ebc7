"""A small map of the catch by area, over Natural Earth's public-domain coastline."""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haulcam.areas import Cell, cell_of
from haulcam.arrays import Floats

WIDTH, HEIGHT = 560, 570
LEAST_DEGREES = 4.0
SMALLEST_PX = 5.0
MOST_CELLS = 1500
SHADES = 5
COASTLINE = Path(__file__).with_name("coastline.npz")


class Patch(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    shade: int
    title: str
    fine: bool
    """Small enough for the coastline to hide, so drawn over the land."""


class Chartlet(NamedTuple):
    land: str
    """An SVG path."""
    patches: list[Patch]
    parallels: list[tuple[float, str]]
    meridians: list[tuple[float, str]]
    limits: list[int]
    """The most animals that each shade stands for."""
    width: int = WIDTH
    height: int = HEIGHT


class View(NamedTuple):
    """Plate carrée, true to scale at the middle latitude."""

    west: float
    north: float
    x_scale: float
    y_scale: float

    @property
    def east(self) -> float:
        return self.west + WIDTH / self.x_scale

    @property
    def south(self) -> float:
        return self.north - HEIGHT / self.y_scale

    def x(self, longitude: float) -> float:
        return round((longitude - self.west) * self.x_scale, 1)

    def y(self, latitude: float) -> float:
        return round((self.north - latitude) * self.y_scale, 1)


def draw(by_area: dict[str, int]) -> Chartlet | None:
    """None if no catch has a position."""
    named = {name: cell for name in by_area if (cell := cell_of(name))}
    if not named:
        return None
    counts: Counter[Cell] = Counter()
    for name, cell in named.items():
        counts[cell] += by_area[name]
    names, side = {cell: name for name, cell in named.items()}, 1.0
    while len(counts) > MOST_CELLS:
        counts, side = _merged(counts, side), 2 * side
    view, most = _view_of(list(counts)), max(counts.values())
    limits = sorted({math.ceil(most * ((shade + 1) / SHADES) ** 2) for shade in range(SHADES)})
    patches = []
    for cell in sorted(counts, key=lambda cell: -cell.width):  # fine cells lie on coarse ones
        width, height = cell.width * view.x_scale, cell.height * view.y_scale
        shade = SHADES - sum(counts[cell] <= limit for limit in limits)
        name = names.get(cell) or f"{_degrees(cell.south, 'NS')} {_degrees(cell.west, 'EW')}"
        size = (round(max(length, SMALLEST_PX), 1) for length in (width, height))
        corner = view.x(cell.west), view.y(cell.south + cell.height)
        title = f"{name}: {counts[cell]:,}"
        patches.append(Patch(*corner, next(size), next(size), shade, title, cell.width < 1))
    parallels = [(view.y(at), _degrees(at, "NS")) for at in _lines(view.south, view.north, 90)]
    meridians = [(view.x(at), _degrees(at, "EW")) for at in _lines(view.west, view.east, 180)]
    return Chartlet(_land(view), patches, parallels, meridians, limits)


def _merged(counts: Counter[Cell], side: float) -> Counter[Cell]:
    coarser: Counter[Cell] = Counter()
    for cell, count in counts.items():
        south, west = cell.south // (side / 2) * (side / 2), cell.west // side * side
        coarser[Cell(south, west, side / 2, side)] += count
    return coarser


def _view_of(cells: list[Cell]) -> View:
    south, north = min(c.south for c in cells), max(c.south + c.height for c in cells)
    west, east = min(c.west for c in cells), max(c.west + c.width for c in cells)
    middle = (south + north) / 2
    squeeze = max(math.cos(math.radians(middle)), 0.2)
    tall = max(north - south, (east - west) * squeeze * HEIGHT / WIDTH)
    y_scale = HEIGHT / max(1.15 * tall, LEAST_DEGREES)
    x_scale = y_scale * squeeze
    return View(
        (west + east - WIDTH / x_scale) / 2, middle + HEIGHT / y_scale / 2, x_scale, y_scale
    )


def _lines(low: float, high: float, limit: int) -> Iterator[int]:
    step = next((step for step in (1, 2, 5, 10, 20, 30) if (high - low) / step <= 7), 60)
    return (
        at for at in range(math.ceil(low / step) * step, int(high) + 1, step) if abs(at) <= limit
    )


def _degrees(value: float, sides: str) -> str:
    return f"{abs(value):g}°{sides[value < 0] if value else ''}"


@functools.lru_cache(32)
def _land(view: View) -> str:
    rings, lows, highs = _coastline()
    outlines = []
    for turn in (-360, 0, 360):  # a ring may run on past the date line
        low, high = (view.west - turn, view.south), (view.east - turn, view.north)
        large = ((highs - lows) * view.y_scale).max(axis=1) > 1.5
        for number in np.flatnonzero(((highs > low) & (lows < high)).all(axis=1) & large):
            points = (rings[number] - (view.west - turn, view.north)) * (
                view.x_scale,
                -view.y_scale,
            )
            # What is out of view collapses on to a frame just outside it, which keeps the fill.
            points = np.rint(np.clip(points, -3, (WIDTH + 3, HEIGHT + 3))).astype(int)
            points = points[(points != np.roll(points, 1, axis=0)).any(axis=1)]
            straight = (np.roll(points, 1, axis=0) == points) & (
                np.roll(points, -1, axis=0) == points
            )
            if len(points := points[~straight.any(axis=1)]) > 2:
                outlines.append(f"M{' '.join(map(str, points.ravel().tolist()))}Z")
    return "".join(outlines)


@functools.cache
def _coastline() -> tuple[list[Floats], Floats, Floats]:
    """Rings of longitude and latitude, and the corners of each one's bounds."""
    with np.load(COASTLINE) as file:
        points, ends = np.cumsum(file["steps"], axis=1).T / 100, np.cumsum(file["lengths"])
    starts = np.concatenate([[0], ends[:-1]])
    rings = np.split(points, ends[:-1])
    return rings, np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
