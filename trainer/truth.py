"""Reading a truth file: one row for each animal of a video."""

import csv
from pathlib import Path
from typing import NamedTuple

from haulcam.errors import HaulcamError
from haulcam.files import MB, read_within

COLUMNS = ("class", "first_frame", "last_frame")
MAX_BYTES = 16 * MB


class Visit(NamedTuple):
    """An animal's time in view, with both frames included."""

    species: str
    first_frame: int
    last_frame: int


def read_truth(path: Path, classes: list[str]) -> list[Visit]:
    """Read a CSV as a spreadsheet saves it. Names are matched to `classes` whatever their case."""
    lines = read_within(path, MAX_BYTES, "a truth file").decode("utf-8-sig", "replace").splitlines()
    start, delimiter, columns = _header(lines, path)
    spelling = {name.casefold(): name for name in classes}
    visits = []
    for number, row in enumerate(csv.reader(lines[start + 1 :], delimiter=delimiter), start + 2):
        if not "".join(row).strip():
            continue
        try:
            species, first, last = (row[column].strip() for column in columns)
            visit = Visit(spelling[species.casefold()], _whole(first), _whole(last))
        except KeyError:
            known = ", ".join(classes)
            raise HaulcamError(
                f"{path}, line {number}: {species!r} is not one of the model's classes ({known})"
            ) from None
        except (IndexError, ValueError):
            raise HaulcamError(
                f"{path}, line {number}: expected a class and two frame numbers, in plain digits"
            ) from None
        if visit.last_frame < visit.first_frame:
            raise HaulcamError(f"{path}, line {number}: last_frame comes before first_frame")
        visits.append(visit)
    return visits


def _header(lines: list[str], path: Path) -> tuple[int, str, list[int]]:
    """The header's line, the delimiter, and the place of each column that we need."""
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:2000]], delimiter=delimiter), [])
            names = ["_".join(cell.lower().split()) for cell in cells]
            if set(COLUMNS) <= set(names):
                return start, delimiter, [names.index(column) for column in COLUMNS]
    raise HaulcamError(f"{path}: expected a UTF-8 CSV with the columns {', '.join(COLUMNS)}")


def _whole(text: str) -> int:
    digits = text.removesuffix(".0").removesuffix(",0")
    if not digits.isdecimal():
        raise ValueError(text)
    return int(digits)
