"""Putting new records into their tables, and applying corrections."""

import itertools
import logging
import operator
from typing import Any

import msgspec
import sqlalchemy as sql
from msgspec.structs import replace
from sqlalchemy import Connection

from fleet import tables
from fleet.clocks import Clocks, correct_stored
from fleet.haul_totals import Haul, HaulTotals
from fleet.rows import Row, append, insert_missing
from haulcam.clock import Stamp
from haulcam.records import Alert, Animal, Body, ClockFix, Correction, Record, Traits, bodies_of
from sync.notices import AlertNotice, Author, describe_alert
from sync.summary import verdict

ANIMAL_COLUMNS = {"kind", "species", "fate", "score", "duration_s", "model", "traits"}

log = logging.getLogger(__name__)


class Filing:
    """Gathers what is new in one transaction, so that each table is written once."""

    def __init__(self, connection: Connection, now_ms: int) -> None:
        self._connection = connection
        self._now_ms = now_ms
        self._runs: list[tuple[str, int, list[Record]]] = []
        self._animals: list[tuple[int, Record, Animal, Haul]] = []
        self._others: list[tuple[Any, ...]] = []
        self._alerts: list[Row] = []
        self._corrections: list[tuple[Any, ...]] = []
        self._fixes: list[tuple[str, Stamp]] = []
        self._unread: set[str] = set()

    def add(self, unit: str, stream_id: int, records: list[Record]) -> None:
        """Add records of one stream, in order, that the store does not have."""
        for _, run in itertools.groupby(records, operator.attrgetter("haul")):
            self._runs.append((unit, stream_id, list(run)))

    def add_alert(self, unit: str, alert: AlertNotice) -> None:
        """An alert comes as a notice and as a record, and is kept once."""
        row = {
            "unit": unit,
            "record": alert.id,
            "time_ms": alert.time_ms,
            "trusted": alert.time_trusted,
            "received_ms": self._now_ms,
            "code": alert.code,
            "text": alert.text.replace("\0", " "),
        }
        self._alerts.append(row)

    def finish(self) -> None:
        connection = self._connection
        totals = HaulTotals(connection, {(unit, run[0].haul) for unit, _, run in self._runs})
        clocks = Clocks(connection, [(unit, run) for unit, _, run in self._runs])
        for unit, stream_id, run in self._runs:
            self._sort(totals, unit, stream_id, clocks.corrected(unit, run))
        totals.save()
        append(connection, tables.animals, [_animal_row(*animal) for animal in self._animals])
        append(connection, tables.records, self._others)
        append(connection, tables.waiting, self._corrections)
        insert_missing(connection, tables.alerts, self._alerts)
        for unit, fix in self._fixes:
            correct_stored(connection, unit, fix)
        if self._runs:
            _apply_corrections(connection, {unit for unit, _, _ in self._runs})
        for unit in self._unread:
            log.warning("Kept records from %s that this version of haulcam cannot read", unit)

    def _sort(self, totals: HaulTotals, unit: str, stream_id: int, run: list[Record]) -> None:
        first, bodies = run[0], bodies_of(run)
        haul = None
        if first.haul or any(isinstance(body, Animal) for body in bodies):
            haul = totals.touch((unit, first.haul), first.trip, stream_id, first.number)
        for record, body in zip(run, bodies, strict=True):
            if haul and isinstance(body, Animal):
                haul.summary.add(record, body)
                self._animals.append((stream_id, record, body, haul))
            else:
                if haul and record.haul:
                    haul.summary.add(record, body)
                self._keep(unit, stream_id, record, body)

    def _keep(self, unit: str, stream_id: int, record: Record, body: Body | None) -> None:
        stamp, text = record.stamp, msgspec.json.encode(record.fields).decode()
        stamped = (stamp.boot, stamp.monotonic_ms, stamp.wall_ms, stamp.trusted, record.area)
        kind = record.kind[:100].replace("\0", " ")
        self._others.append(
            (stream_id, record.number, *stamped, unit, record.trip, record.haul, kind, text)
        )
        if isinstance(body, Alert):
            self.add_alert(unit, describe_alert(Author(unit, ""), record, body))
        elif isinstance(body, Correction):
            self._corrections.append((unit, record.id, body.stream, body.number, text))
        elif isinstance(body, ClockFix) and stamp.trusted:
            self._fixes.append((unit, stamp))
        elif body is None:
            self._unread.add(unit)


def _animal_row(stream_id: int, record: Record, animal: Animal, haul: Haul) -> tuple[Any, ...]:
    stamp, extra = record.stamp, None
    if not ANIMAL_COLUMNS.issuperset(record.fields):
        further = {key: value for key, value in record.fields.items() if key not in ANIMAL_COLUMNS}
        extra = msgspec.json.encode(further).decode()
    return (
        stream_id,
        record.number,
        stamp.boot,
        stamp.monotonic_ms,
        stamp.wall_ms,
        stamp.trusted,
        record.area,
        haul.id,
        animal.species,
        animal.fate,
        False,
        animal.score,
        animal.duration_s,
        animal.model,
        animal.traits and msgspec.json.encode(record.fields["traits"]).decode(),
        extra,
    )


def _apply_corrections(connection: Connection, units: set[str]) -> None:
    """Apply each waiting correction whose animal is here. A unit corrects only its own."""
    waiting, streams, animals, hauls = tables.waiting, tables.streams, tables.animals, tables.hauls
    ready = connection.execute(
        sql.select(
            *waiting.c["unit", "record", "number", "body"], animals.c.stream_id, hauls.c.name
        )
        .join_from(waiting, streams, streams.c.name == waiting.c.stream)
        .join(
            animals, (animals.c.stream_id == streams.c.id) & (animals.c.number == waiting.c.number)
        )
        .join(hauls, (hauls.c.id == animals.c.haul_id) & (hauls.c.unit == waiting.c.unit))
        .where(waiting.c.unit.in_(units))
    ).all()
    totals = HaulTotals(connection, {(row.unit, row.name) for row in ready})
    for row in ready:
        correction = msgspec.json.decode(row.body, type=Correction)
        target = (animals.c.stream_id == row.stream_id) & (animals.c.number == row.number)
        animal = connection.execute(animals.select().where(target)).one()
        # Two copies of a card can make the same revision. The id settles it, in any order.
        if (correction.revision, row.record) > (animal.revision or 0, animal.corrected_by or ""):
            traits = msgspec.json.decode(animal.traits or "null", type=Traits | None)
            seen = Animal(animal.seen_species or animal.species, animal.score, traits=traits)
            earlier = replace(
                correction, species=animal.species, fate=animal.fate, struck=animal.struck
            )
            summary = totals[row.unit, row.name].summary
            summary.recount(verdict(seen, earlier), verdict(seen, correction))
            changes = {
                "species": correction.species,
                "fate": correction.fate,
                "struck": correction.struck,
                "seen_species": animal.seen_species or animal.species,
                "seen_fate": animal.seen_fate or animal.fate,
                "revision": correction.revision,
                "corrected_by": row.record,
            }
            connection.execute(animals.update().where(target), changes)
        connection.execute(
            waiting.delete().where(waiting.c.unit == row.unit, waiting.c.record == row.record)
        )
    totals.save()
