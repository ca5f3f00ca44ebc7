"""Looking through a ledger's animals, as corrected, and at what has still to reach shore."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from haulcam.records import Animal, Correction, Finding, Record, Traits, traits_as
from sync.database import Database
from sync.entries import from_line
from sync.journal import Journal

STRIDE = 2000
"""Serials read in one transaction, so that a long search holds nobody up."""
NEWEST = 2**62
MOST_UNSENT = 10_000
"""Records read to count the waiting hauls: a boat with no signal has a whole season waiting."""


class Counted(NamedTuple):
    record: Record
    serial: int
    picture: str | None
    seen: Animal
    correction: Correction | None

    @property
    def standing(self) -> Animal | Correction:
        """What has the species and fate that it counts as."""
        return self.correction or self.seen

    @property
    def traits(self) -> Traits | None:
        return traits_as(self.standing.species, self.seen.species, self.seen.traits)

    @property
    def struck(self) -> bool:
        return bool(self.correction and self.correction.struck)


class Found(NamedTuple):
    record: Record
    serial: int
    picture: str | None
    finding: Finding


def last_serial(database: Database) -> int:
    with database.transaction() as connection:
        return int(connection.execute("SELECT coalesce(max(serial), 0) FROM records").fetchone()[0])


def latest_animals(database: Database, most: int, before_serial: int = NEWEST) -> list[Counted]:
    """Newest first."""
    return _animals(database, "serial < ? ORDER BY serial DESC LIMIT ?", before_serial, most)


def find_animal(database: Database, stream: str, number: int) -> Counted | None:
    where = "stream = (SELECT id FROM streams WHERE name = ?) AND number = ?"
    return next(iter(_animals(database, where, stream, number)), None)


def animals_of_trip(database: Database, trip: str) -> Iterator[Counted]:
    """Oldest first."""
    where = "serial > ? AND serial <= ? AND instr(line, CAST(? AS BLOB)) ORDER BY serial"
    for start in range(0, last_serial(database), STRIDE):
        found = _animals(database, where, start, start + STRIDE, trip)
        yield from (one for one in found if one.record.trip == trip)


def latest_findings(
    database: Database, most: int, before_serial: int = NEWEST, after_serial: int = 0
) -> list[Found]:
    """Newest first; with -1 for `most`, all of them."""
    query = (
        "SELECT line FROM records WHERE kind = 'finding' AND serial < ? AND serial > ?"
        " ORDER BY serial DESC LIMIT ?"
    )
    with database.transaction() as connection:
        lines = connection.execute(query, (before_serial, after_serial, most)).fetchall()
    return [
        Found(entry.record, entry.serial, entry.picture, finding)
        for (line,) in lines
        if (entry := from_line(line)) and isinstance(finding := entry.record.body, Finding)
    ]


def clock_fixes(database: Database) -> list[Record]:
    with database.transaction() as connection:
        lines = connection.execute("SELECT line FROM records WHERE kind = 'clockfix'").fetchall()
    return [entry.record for (line,) in lines if (entry := from_line(line))]


class Unsent:
    """The news that shore has not acknowledged. Camera time alone is no news."""

    def __init__(self, database: Database) -> None:
        self.hauls = 0
        self.at_least = False
        """Whether older hauls may be waiting too."""
        self.anything = False
        self.acknowledged = 0
        """Rises while shore is taking records."""
        self._database = database
        self._serial = self._generation = 0
        self._last: dict[tuple[int, str], int] = {}
        """The highest unacknowledged number, by stream and haul."""

    def refresh(self) -> None:
        with self._database.transaction() as connection:
            serial, acknowledged = connection.execute(
                "SELECT (SELECT coalesce(max(serial), 0) FROM records),"
                " (SELECT coalesce(sum(acknowledged), 0) FROM streams)"
            ).fetchone()
            if self._generation != self._database.generation or acknowledged < self.acknowledged:
                self._read_afresh(connection)
            elif (serial, acknowledged) == (self._serial, self.acknowledged):
                return
            else:
                self._read(connection, "records CROSS JOIN streams", f"AND serial > {self._serial}")
            marks = dict(connection.execute("SELECT id, acknowledged FROM streams"))
            self._last = {key: last for key, last in self._last.items() if last > marks[key[0]]}
            if self.at_least and not self._last:
                self._read_afresh(connection)
        self._serial, self.acknowledged = serial, acknowledged
        self.hauls, self.anything = len({haul for _, haul in self._last if haul}), bool(self._last)

    def _read_afresh(self, connection: sqlite3.Connection) -> None:
        self._generation, self._last = self._database.generation, {}
        newest = f"ORDER BY streams.id DESC, number DESC LIMIT {MOST_UNSENT}"
        self.at_least = self._read(connection, "streams CROSS JOIN records", newest) == MOST_UNSENT

    def _read(self, connection: sqlite3.Connection, join: str, which: str) -> int:
        """Give the number of records. `join` starts from whichever table narrows the search."""
        query = (
            f"SELECT stream, line FROM {join} ON stream = streams.id"
            f" WHERE number > acknowledged AND kind != 'watch' {which}"
        )
        rows = connection.execute(query).fetchall()
        for stream, line in rows:
            if entry := from_line(line):
                key = stream, entry.record.haul
                self._last[key] = max(self._last.get(key, 0), entry.record.number)
        return len(rows)


def _animals(database: Database, where: str, *values: object) -> list[Counted]:
    query = f"SELECT line FROM records WHERE kind = 'animal' AND {where}"
    with database.transaction() as connection:
        journal = Journal(connection)
        entries = [from_line(line) for (line,) in connection.execute(query, values)]
        return [
            Counted(
                entry.record,
                entry.serial,
                entry.picture,
                animal,
                journal.correction(entry.record.stream, entry.record.number),
            )
            for entry in entries
            if entry and isinstance(animal := entry.record.body, Animal)
        ]
