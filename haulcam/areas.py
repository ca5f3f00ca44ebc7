"""Positions made coarse enough to leave the boat."""

import functools
import math
import re
from typing import Literal, NamedTuple

Sharing = Literal["none", "rectangle", "tenth", "exact"]
ICES_LETTERS = "BCDEFGHJKLM"


class Cell(NamedTuple):
    """In degrees."""

    south: float
    west: float
    height: float
    width: float


def area_name(latitude: float, longitude: float, sharing: Sharing = "rectangle") -> str:
    """Name a position as finely as `sharing` allows; empty where it allows nothing.

    A rectangle is half a degree of latitude by one of longitude. Within the ICES grid it has its
    ICES name, such as `33E5`. Every other area is named by its south-west corner, such as
    `43.5N066W`, `52.4N004.1W` (tenth) or `52.4123N004.0877W` (exact).
    """
    if sharing == "none" or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return ""
    if sharing != "rectangle":
        digits = 1 if sharing == "tenth" else 4
        south, west = (
            math.floor(round(degrees * 10**digits, 6)) / 10**digits
            for degrees in (latitude, longitude)
        )
        return _corner(south, digits, west, digits)
    half_degrees, west = math.floor(2 * latitude), math.floor(longitude)
    if not (36 <= latitude < 85.5 and -44 <= longitude < 68.5):
        return _corner(half_degrees / 2, 1, west, 0)
    column = f"A{west + 44}" if west < -40 else f"{ICES_LETTERS[(west + 40) // 10]}{west % 10}"
    return f"{half_degrees - 71:02d}{column}"


@functools.lru_cache(2**16)
def cell_of(name: str) -> Cell | None:
    """Where an area lies, or None for a name that `area_name` does not give."""
    if ices := re.fullmatch(rf"(\d\d)(A[0-3]|[{ICES_LETTERS}]\d)", name, re.ASCII):
        letter, digit = ices[2][0], ices[2][1]
        first = -44 if letter == "A" else 10 * ICES_LETTERS.index(letter) - 40
        return Cell((int(ices[1]) + 71) / 2, first + int(digit), 0.5, 1)
    corner = re.fullmatch(r"(\d\d\.\d{1,4})([NS])(\d{3}(?:\.(\d{1,4}))?)([EW])", name, re.ASCII)
    if not corner or float(corner[1]) > 90 or float(corner[3]) > 180:
        return None
    south = float(corner[1]) * (-1 if corner[2] == "S" else 1)
    west = float(corner[3]) * (-1 if corner[5] == "W" else 1)
    side = 10.0 ** -len(corner[4] or "")
    return Cell(south, west, side if corner[4] else 0.5, side)


def coarsened(name: str) -> str:
    """The area, or for an exact position the tenth of a degree that holds it."""
    cell = cell_of(name)
    return area_name(cell.south, cell.west, "tenth") if cell and cell.width < 0.05 else name


def _corner(south: float, south_digits: int, west: float, west_digits: int) -> str:
    west_width = 3 + bool(west_digits) + west_digits
    return (
        f"{abs(south):0{3 + south_digits}.{south_digits}f}{'S' if south < 0 else 'N'}"
        f"{abs(west):0{west_width}.{west_digits}f}{'W' if west < 0 else 'E'}"
    )
