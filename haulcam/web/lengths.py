"""What both pages show of a species' sizes: length-frequency charts, and the counts beside them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from haulcam.frequencies import ATTRIBUTES, LANDING, LENGTHS, NOT_MEASURED, Tree, leaves
from haulcam.landing import SEXES
from haulcam.records import UNCALIBRATED
from haulcam.species import plain_name
from haulcam.stages import UNKNOWN
from haulcam.web.charts import COLOURS, Column, round_step

MOST_CLASSES, LEAST_CLASSES = 30, 10


class Histogram(NamedTuple):
    measurement: str
    columns: list[Column]
    """One for each class of length, with its animals by sex."""
    class_mm: int
    animals: int
    median_mm: int
    sexes: list[str]


class Sizes(NamedTuple):
    species: str
    histograms: list[Histogram]
    attributes: dict[str, dict[str, int]]
    landing: dict[str, int]
    not_measured: dict[str, int]


def sizes_shown(tree: Tree) -> list[Sizes]:
    """From a tree by species; the species of which most is known come first."""
    shown = [
        Sizes(
            species,
            [_histogram(name, sexes) for name, sexes in parts.get(LENGTHS, {}).items()],
            *(parts.get(topic, {}) for topic in (ATTRIBUTES, LANDING, NOT_MEASURED)),
        )
        for species, parts in tree.items()
        # A unit that was never set up to measure has nothing to show.
        if parts.keys() != {NOT_MEASURED} or parts[NOT_MEASURED].keys() != {UNCALIBRATED}
    ]
    return sorted(shown, key=lambda one: -max((h.animals for h in one.histograms), default=0))


def sex_colour(sex: str) -> int:
    return {"female": 3, "male": 5}.get(SEXES.get(plain_name(sex), UNKNOWN), COLOURS)


def _histogram(measurement: str, sexes: Tree) -> Histogram:
    found = sorted((int(length), sex, count) for (sex, length), count in leaves(sexes))
    class_mm = round_step((found[-1][0] - found[0][0] + 1) / MOST_CLASSES)
    classes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    animals, below, median_mm = sum(count for *_, count in found), 0, 0
    for length_mm, sex, count in found:
        classes[length_mm // class_mm][sex] += count
        median_mm = length_mm if 2 * below < animals else median_mm
        below += count
    room = max(LEAST_CLASSES - (max(classes) - min(classes)), 0) // 2
    columns = []
    for number in range(max(min(classes) - room, 0), max(classes) + room + 1):
        low_mm = number * class_mm
        span = f"{low_mm} to {low_mm + class_mm - 1}" if class_mm > 1 else str(low_mm)
        columns.append(Column(str(low_mm), classes[number], f"{span} mm"))
    return Histogram(measurement, columns, class_mm, animals, median_mm, list(sexes))
