"""Giving records their true time, whether a unit's clock fix comes before them or after."""

import sqlalchemy as sql
from msgspec.structs import replace
from sqlalchemy import Connection, Table

from fleet.haul_totals import HaulTotals
from fleet.tables import alerts, animals, hauls, records, streams
from haulcam.clock import LATEST_MS, Stamp
from haulcam.records import Record

KIND = "clockfix"


class Clocks:
    """The stored fixes that bear on some arriving records, given as runs with their units."""

    def __init__(self, connection: Connection, runs: list[tuple[str, list[Record]]]) -> None:
        doubtful = {
            (unit, record.stamp.boot)
            for unit, run in runs
            for record in run
            if not record.stamp.trusted
        }
        query = sql.select(*records.c["unit", "boot", "monotonic_ms", "time_ms"]).where(
            records.c.unit.in_({unit for unit, _ in doubtful}),
            records.c.kind == KIND,
            records.c.trusted,
        )
        self._fixes = {
            (row.unit, row.boot): Stamp(row.boot, row.monotonic_ms, row.time_ms, True)
            for row in (connection.execute(query) if doubtful else ())
            if (row.unit, row.boot) in doubtful
        }

    def corrected(self, unit: str, run: list[Record]) -> list[Record]:
        if not self._fixes:
            return run
        return [
            replace(record, stamp=record.stamp.fixed_by(fix))
            if (fix := self._fixes.get((unit, record.stamp.boot))) and record.kind != KIND
            else record
            for record in run
        ]


def correct_stored(connection: Connection, unit: str, fix: Stamp) -> None:
    """Apply a fix that has just come to what the unit sent before it."""
    of_boot = hauls.c.summary.contains(fix.boot, autoescape=True)
    touched = connection.execute(
        sql.select(*hauls.c["id", "name"]).where(hauls.c.unit == unit, of_boot)
    ).all()
    totals = HaulTotals(connection, {(unit, haul.name) for haul in touched})
    for haul in touched:
        totals[unit, haul.name].summary.fix_clock(fix)
    totals.save()
    _correct(connection, animals, fix, animals.c.haul_id.in_([haul.id for haul in touched]))
    _correct(connection, records, fix, (records.c.unit == unit) & (records.c.kind != KIND))
    told = (
        sql.select(streams.c.name, records.c.number, records.c.time_ms)
        .join_from(records, streams, streams.c.id == records.c.stream_id)
        .where(records.c.unit == unit, records.c.kind == "alert", records.c.boot == fix.boot)
    )
    for stream, number, time_ms in connection.execute(told).all():
        target = (alerts.c.unit == unit) & (alerts.c.record == f"{stream}-{number}")
        connection.execute(alerts.update().where(target), {"time_ms": time_ms, "trusted": True})


def _correct(
    connection: Connection, table: Table, fix: Stamp, mine: sql.ColumnElement[bool]
) -> None:
    time_ms = table.c.monotonic_ms + (fix.wall_ms - fix.monotonic_ms)
    doubtful = (table.c.boot == fix.boot) & ~table.c.trusted & time_ms.between(0, LATEST_MS)
    connection.execute(table.update().where(mine, doubtful).values(time_ms=time_ms, trusted=True))
