"""Every haul's totals as one array in memory, which any filter adds up in milliseconds."""

import struct
import threading
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from fleet.dashboard.sizes import SizeCells, sums_by_key, unpacked
from fleet.haul_totals import latest_changes
from fleet.kinds import CELL, is_length, read_kinds
from fleet.listing import DAY_MS, FATES, Selection
from fleet.store import Store
from fleet.tables import hauls
from haulcam.areas import coarsened
from haulcam.clock import EPOCH
from haulcam.frequencies import Branch, Leaf

HEAD_FIELDS = ("unit", "day", "area")
HEAD = struct.Struct("=4i")
"""Those of a haul, and how many cells its catch has."""
CHANGED = sql.select(*hauls.c["id", "started_ms", "area", "catch_cells", "size_cells"]).where(
    hauls.c.unit == sql.bindparam("unit"), hauls.c.change > sql.bindparam("after")
)

Columns = dict[str, NDArray[np.int32]]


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
        keys, counts = sums_by_key(keys, self.columns["animals"])
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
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
                self._catch = self._gather()
            return self._catch

    def sizes(self, selection: Selection) -> list[Leaf]:
        """The chosen animals' sizes, as of the last `current`: a summary's, added over hauls."""
        days = range(
            _day_number(selection.since or date.min), _day_number(selection.until or date.max) + 1
        )
        with self._lock:
            rows, kinds = self._sizes.total(selection.vessels, days), self._kinds
        branches = ((kinds[kind], length_mm, count) for kind, length_mm, count in rows)
        return [
            ((*branch, str(length_mm)) if is_length(branch) else branch, count)
            for branch, length_mm, count in branches
            if selection.admits(*branch[:2])
        ]

    def catch_up(self) -> None:
        """Read ahead, so that the next page need not."""
        with self._lock:
            self._follow()
        with self._lock:  # anew, since a page that shows no sizes need not wait for this
            self._sizes.add_up_days()

    def _forget(self) -> None:
        self._seen: dict[str, int] = {}
        self._heads: dict[int, bytes] = {}
        self._cells: dict[int, bytes] = {}
        self._sizes = SizeCells()
        self._kinds: dict[int, Branch] = {}
        self._numbers: dict[str, dict[str, int]] = {"unit": {}, "area": {}, "species": {}}
        self._catch = None

    def _follow(self) -> None:
        with self._store.transaction() as connection:
            latest = latest_changes(connection)
            if any(latest.get(unit, 0) < seen for unit, seen in self._seen.items()):
                self._forget()  # the database was restored from a backup
            changed = [unit for unit, change in latest.items() if change != self._seen.get(unit, 0)]
            if changed:
                self._catch, self._kinds = None, read_kinds(connection)
            area_number = cache(lambda area: self._number("area", coarsened(area)))
            for unit in changed:
                number = self._number("unit", unit)
                for haul, started_ms, area, catch, sizes in connection.execute(
                    CHANGED, {"unit": unit, "after": self._seen.get(unit, 0)}
                ).all():
                    day, catch = (started_ms or 0) // DAY_MS, catch or b""
                    head = number, day, area_number(area), len(catch) // CELL.size
                    self._heads[haul], self._cells[haul] = HEAD.pack(*head), catch
                    self._sizes.put(haul, unit, day, sizes or b"")
                self._seen[unit] = latest[unit]

    def _gather(self) -> Catch:
        *heads, cells = np.frombuffer(b"".join(self._heads.values()), np.int32).reshape(-1, 4).T
        kind, _, animals = unpacked(self._cells.values())
        species, fate = np.zeros((2, max(self._kinds, default=0) + 1), np.int32)
        for number, branch in self._kinds.items():
            species[number], fate[number] = (
                self._number("species", branch[0]),
                FATES.index(branch[1]),
            )
        columns = {field: one.repeat(cells) for field, one in zip(HEAD_FIELDS, heads, strict=True)}
        columns |= {"species": species[kind], "fate": fate[kind], "animals": animals.copy()}
        names = {field: list(known) for field, known in self._numbers.items()}
        return Catch(columns, names | {"fate": list(FATES)})

    def _number(self, field: str, name: str) -> int:
        known = self._numbers[field]
        return known.setdefault(name, len(known))


def _day_number(day: date) -> int:
    return (day - EPOCH.date()).days
