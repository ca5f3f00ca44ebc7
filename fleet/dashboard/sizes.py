"""Every haul's length frequencies and other sizes in memory, added up by day in advance."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from haulcam.records import MAX_LENGTH_MM

LENGTHS = MAX_LENGTH_MM + 1


class SizeCells:
    """Holds cells as `fleet.kinds` packs them. The caller keeps threads apart."""

    def __init__(self) -> None:
        self._days: defaultdict[int, dict[int, tuple[str, bytes]]] = defaultdict(dict)
        """By day and haul: the unit, and the cells."""
        self._day_of: dict[int, int] = {}
        self._sums: dict[int, bytes] = {}

    def put(self, haul: int, unit: str, day: int, cells: bytes) -> None:
        if (before := self._day_of.pop(haul, None)) is not None:
            del self._days[before][haul]
            self._sums.pop(before, None)
        if cells:
            self._day_of[haul], self._days[day][haul] = day, (unit, cells)
            self._sums.pop(day, None)

    def total(self, units: Collection[str], days: range) -> list[list[int]]:
        """Rows of kind, length and animals, of the given units or with none of all."""
        chosen = [day for day in self._days if day in days]
        if units:
            hauls = (haul for day in chosen for haul in self._days[day].values())
            parts = [cells for unit, cells in hauls if unit in units]
        else:
            self.add_up_days()
            parts = [self._sums[day] for day in chosen]
        rows: list[list[int]] = _added(parts).tolist()
        return rows

    def add_up_days(self) -> None:
        for day in self._days.keys() - self._sums.keys():
            self._sums[day] = _added(cells for _, cells in self._days[day].values()).tobytes()


def unpacked(parts: Iterable[bytes]) -> NDArray[np.int32]:
    """Three rows: kinds, lengths and animals."""
    return np.frombuffer(b"".join(parts), "<i4").reshape(-1, 3).T


def sums_by_key(
    keys: NDArray[np.int64], counts: NDArray[np.int32]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each key that has a total, in order, and those totals."""
    if len(keys) and keys.max() - (least := keys.min()) < 8 * len(keys):
        sums = np.bincount(keys - least, counts)
        found = np.flatnonzero(sums != 0)
        return found + least, sums[found].astype(np.int64)
    # Few keys far apart, as from a wild clock: sort, rather than make a vast table.
    found, places = np.unique(keys, return_inverse=True)
    return found, np.bincount(places, counts).astype(np.int64)


def _added(parts: Iterable[bytes]) -> NDArray[np.int32]:
    kinds, lengths_mm, animals = unpacked(parts)
    keys, sums = sums_by_key(kinds.astype(np.int64) * LENGTHS + lengths_mm, animals)
    return np.column_stack([*np.divmod(keys, LENGTHS), sums]).astype("<i4")
