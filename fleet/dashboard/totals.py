"""Every haul's totals as one array in memory, which any filter adds up in milliseconds."""

import struct
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

import msgspec
import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from fleet.haul_totals import latest_changes
from fleet.kinds import CELL, is_length, read_kinds
from fleet.listing import DAY_MS, FATES, Selection
from fleet.store import Store
from fleet.tables import hauls
from haulcam.areas import coarsened
from haulcam.clock import EPOCH
from haulcam.frequencies import Branch, Leaf
from haulcam.records import MAX_LENGTH_MM

HEAD_FIELDS = ("unit", "day", "area", "cells")
HEAD = struct.Struct(f"={len(HEAD_FIELDS)}i")
LENGTHS = MAX_LENGTH_MM + 1
HAULS_AT_A_TIME = 25_000
CHANGED = sql.select(*hauls.c["id", "started_ms", "area", "catch_cells", "size_cells"]).where(
    hauls.c.unit == sql.bindparam("unit"), hauls.c.change > sql.bindparam("after")
)

Columns = dict[str, NDArray[np.int32]]


class _Haul(msgspec.Struct, gc=False):
    head: bytes
    catch: bytes
    sizes: bytes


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
                self._catch = self._gather()
            return self._catch

    def sizes(self, selection: Selection) -> list[Leaf]:
        """The chosen animals' sizes, as of the last `current`: a summary's, added over hauls."""
        with self._lock:
            found, kinds, names = list(self._hauls.values()), self._kinds, self._names()
        chosen = Catch(_heads(found), names).where(replace(selection, species=None, fate=None))
        parts = [found[row].sizes for row in chosen.columns["haul"].tolist()]
        sums: Counter[int] = Counter()
        for start in range(0, len(parts), HAULS_AT_A_TIME):  # to bound the memory
            kind, length_mm, animals = _cells(parts[start : start + HAULS_AT_A_TIME])
            sums.update(dict(_sums(kind.astype(np.int64) * LENGTHS + length_mm, animals)))
        branches = ((kinds[key // LENGTHS], key % LENGTHS, count) for key, count in sums.items())
        return [
            ((*branch, str(length_mm)) if is_length(branch) else branch, count)
            for branch, length_mm, count in branches
            if selection.admits(*branch[:2])
        ]

    def catch_up(self) -> None:
        """Read ahead, so that the next page need not."""
        with self._lock:
            self._follow()

    def _forget(self) -> None:
        self._seen: dict[str, int] = {}
        self._hauls: dict[int, _Haul] = {}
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
                    head = HEAD.pack(number, day, area_number(area), len(catch) // CELL.size)
                    self._hauls[haul] = _Haul(head, catch, sizes or b"")
                self._seen[unit] = latest[unit]

    def _gather(self) -> Catch:
        found = list(self._hauls.values())
        heads, (kind, _, animals) = _heads(found), _cells([haul.catch for haul in found])
        species, fate = np.zeros((2, max(self._kinds, default=0) + 1), np.int32)
        for number, branch in self._kinds.items():
            species[number], fate[number] = (
                self._number("species", branch[0]),
                FATES.index(branch[1]),
            )
        columns = {field: heads[field].repeat(heads["cells"]) for field in ("unit", "day", "area")}
        columns |= {"species": species[kind], "fate": fate[kind], "animals": animals.copy()}
        return Catch(columns, self._names())

    def _names(self) -> dict[str, list[str]]:
        return {field: list(known) for field, known in self._numbers.items()} | {"fate": [*FATES]}

    def _number(self, field: str, name: str) -> int:
        known = self._numbers[field]
        return known.setdefault(name, len(known))


def _heads(found: list[_Haul]) -> Columns:
    rows = np.frombuffer(b"".join([haul.head for haul in found]), np.int32)
    columns = dict(zip(HEAD_FIELDS, rows.reshape(-1, len(HEAD_FIELDS)).T, strict=True))
    return columns | {"haul": np.arange(len(found), dtype=np.int32)}


def _cells(parts: list[bytes]) -> NDArray[np.int32]:
    """Three rows: kinds, lengths and animals."""
    return np.frombuffer(b"".join(parts), "<i4").reshape(-1, 3).T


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
