"""The geometry of a stacked bar chart, in percent of its plot, so that its text never scales."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

COLOURS = 7
"""Species past the first so many share one grey."""
MOST_LABELS = 5


class Column(NamedTuple):
    label: str
    counts: Mapping[str, int]
    note: str = ""


class Block(NamedTuple):
    top: float
    height: float
    colour: int


class Bar(NamedTuple):
    left: float
    width: float
    blocks: list[Block]
    title: str


class Chart(NamedTuple):
    bars: list[Bar]
    levels: list[tuple[float, int]]
    labels: list[tuple[float, str]]


class Palette:
    """Gives a species the same colour wherever it appears."""

    def __init__(self, species: Sequence[str]) -> None:
        self._colours = {name: number for number, name in enumerate(species[:COLOURS])}

    def __call__(self, species: str) -> int:
        return self._colours.get(species, COLOURS)


def stacked(columns: Sequence[Column], palette: Callable[[str], int]) -> Chart:
    highest = max((sum(column.counts.values()) for column in columns), default=0)
    step = round_step(highest / 4)
    ceiling = max(step * math.ceil(highest / step), 1)
    pitch = 100 / max(len(columns), 1)
    width = min(0.74 * pitch, 9)
    bars = []
    for number, column in enumerate(columns):
        by_colour = [0] * (COLOURS + 1)
        for species, count in column.counts.items():
            by_colour[palette(species)] += count
        top, blocks = 100.0, []
        for colour, count in enumerate(by_colour):
            if count:
                height = 100 * count / ceiling
                top -= height
                blocks.append(Block(round(top, 2), round(height, 2), colour))
        left = round((number + 0.5) * pitch - width / 2, 2)
        bars.append(Bar(left, round(width, 2), blocks, _title(column)))
    levels = [(round(100 - 100 * at / ceiling, 2), at) for at in range(0, ceiling + 1, step)]
    every = max(math.ceil(len(columns) / MOST_LABELS), 1)
    labelled = range(len(columns) - 1, -1, -every)
    return Chart(bars, levels, [(round((n + 0.5) * pitch, 2), columns[n].label) for n in labelled])


def _title(column: Column) -> str:
    most = sorted(column.counts.items(), key=lambda pair: -pair[1])[:COLOURS]
    head = f"{column.note or column.label}: {sum(column.counts.values()):,}"
    return "\n".join([head, *(f"{species} {count:,}" for species, count in most)])


def round_step(least: float) -> int:
    """The smallest of 1, 2, 5, 10, 20 and so on that is at least `least`."""
    power = int(10 ** math.floor(math.log10(max(least, 1))))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)
