"""Every haul's totals as one array in memory, which any filter adds up in milliseconds."""

import struct
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import msgspec
import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from fleet.haul_totals import latest_changes
from fleet.listing import DAY_MS, FATES, Selection
from fleet.store import Store
from fleet.tables import hauls
from haulcam.areas import coarsened
from haulcam.clock import EPOCH

FIELDS = ("unit", "day", "area", "species", "fate", "animals")
ROW = struct.Struct(f"={len(FIELDS)}i")
CHANGED = sql.select(*hauls.c["id", "started_ms", "area", "summary"]).where(
    hauls.c.unit == sql.bindparam("unit"), hauls.c.change > sql.bindparam("after")
)

Columns = dict[str, NDArray[np.int32]]


class _Counts(msgspec.Struct):
    counts: dict[str, dict[str, int]]


@dataclass(frozen=True)
class Catch:
    """A row for each haul, species and fate. A haul belongs to the day on which it started."""

    columns: Columns
    names: dict[str, list[str]]
    """What the numbers in the columns `unit`, `area`, `species` and `fate` stand for."""

    def where(self, selection: Selection) -> "Catch":
        """Here `selection.vessels` are unit ids."""
        wanted = {
            "unit": selection.vessels,
            "species": [selection.species] if selection.species else [],
            "fate": [selection.fate] if selection.fate else [],
        }
        tests = [
            np.array([name in chosen for name in self.names[field]], bool)[self.columns[field]]
            for field, chosen in wanted.items()
            if chosen
        ]
        if selection.since:
            tests.append(self.columns["day"] >= _day_number(selection.since))
        if selection.until:
            tests.append(self.columns["day"] <= _day_number(selection.until))
        if not tests:
            return self
        rows = np.flatnonzero(np.logical_and.reduce(tests))
        return Catch({field: column[rows] for field, column in self.columns.items()}, self.names)

    def by(self, field: str) -> dict[str, int]:
        """The number of animals for each name, most first."""
        sums = np.bincount(self.columns[field], self.columns["animals"])
        order = np.argsort(-sums, kind="stable")[: np.count_nonzero(sums)]
        return {self.names[field][number]: int(sums[number]) for number in order.tolist()}

    def by_species(self, field: str) -> dict[str, dict[str, int]]:
        """For each name, or each ISO day, the number of animals of each species."""
        width = len(self.names["species"])
        keys = self.columns[field].astype(np.int64) * width + self.columns["species"]
        result: dict[int, dict[str, int]] = {}
        for key, count in _sums(keys, self.columns["animals"]):
            result.setdefault(key // width, {})[self.names["species"][key % width]] = count
        if field == "day":
            return {str(np.datetime64(day, "D")): counts for day, counts in result.items()}
        return {self.names[field][number]: counts for number, counts in result.items()}


class Totals:
    """Follows the store, reading only the hauls that have changed. Threads may share one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._catch: Catch | None = None
        self._forget()

    def current(self) -> Catch:
        with self._lock:
            self._follow()
            if self._catch is None:
                rows = np.frombuffer(b"".join(self._hauls.values()), np.int32)
                columns = dict(zip(FIELDS, rows.reshape(-1, len(FIELDS)).T.copy(), strict=True))
                names = {field: list(known) for field, known in self._numbers.items()}
                self._catch = Catch(columns, names | {"fate": list(FATES)})
            return self._catch

    def catch_up(self) -> None:
        """Read ahead, so that the next page need not."""
        with self._lock:
            self._follow()

    def _forget(self) -> None:
        self._seen: dict[str, int] = {}
        self._hauls: dict[int, bytes] = {}
        self._numbers: dict[str, dict[str, int]] = {"unit": {}, "area": {}, "species": {}}
        self._catch = None

    def _follow(self) -> None:
        decode = msgspec.json.Decoder(_Counts).decode
        with self._store.transaction() as connection:
            latest = latest_changes(connection)
            if any(latest.get(unit, 0) < seen for unit, seen in self._seen.items()):
                self._forget()  # the database was restored from a backup
            for unit, change in latest.items():
                if change == (seen := self._seen.get(unit, 0)):
                    continue
                self._catch = None
                for haul, started_ms, area, summary in connection.execute(
                    CHANGED, {"unit": unit, "after": seen}
                ).all():
                    day = (started_ms or 0) // DAY_MS
                    head = self._number("unit", unit), day, self._number("area", coarsened(area))
                    self._hauls[haul] = b"".join(
                        ROW.pack(*head, self._number("species", species), FATES.index(fate), count)
                        for species, fates in decode(summary).counts.items()
                        for fate, count in fates.items()
                    )
                self._seen[unit] = change

    def _number(self, field: str, name: str) -> int:
        known = self._numbers[field]
        return known.setdefault(name, len(known))


def _sums(keys: NDArray[np.int64], counts: NDArray[np.int32]) -> Iterable[tuple[int, int]]:
    """The total for each key that has one, in order of key."""
    if not len(keys):
        return []
    if keys.max() - (least := keys.min()) < 4_000_000:
        sums = np.bincount(keys - least, counts)
        found = np.flatnonzero(sums)
        found, sums = found + least, sums[found]
    else:  # a wild clock, or very many species: sort, rather than make a vast table
        found, places = np.unique(keys, return_inverse=True)
        sums = np.bincount(places, counts)
    return zip(found.tolist(), sums.astype(np.int64).tolist(), strict=True)


def _day_number(day: date) -> int:
    return (day - EPOCH.date()).days
