"""The hauls that a transaction touches. Pages read these totals, and never add up animals."""

from dataclasses import dataclass

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from fleet import tables
from fleet.kinds import pack
from fleet.rows import Row, append, update_by_id
from haulcam.frequencies import leaves
from sync.summary import Summary

Key = tuple[str, str]
"""A unit, and its name for the haul."""


@dataclass
class Haul:
    summary: Summary
    position: int
    id: int = 0
    """Zero until it is saved."""


class HaulTotals:
    """The caller holds the locks on the units."""

    def __init__(self, connection: Connection, keys: set[Key]) -> None:
        self._connection = connection
        self._hauls: dict[Key, Haul] = {}
        hauls = tables.hauls
        query = sql.select(*hauls.c["id", "unit", "name", "position", "summary"]).where(
            hauls.c.name.in_({name for _, name in keys})
        )
        for row in connection.execute(query) if keys else ():
            if (row.unit, row.name) in keys:
                summary = msgspec.json.decode(row.summary, type=Summary)
                self._hauls[row.unit, row.name] = Haul(summary, row.position, row.id)

    def __getitem__(self, key: Key) -> Haul:
        return self._hauls[key]

    def touch(self, key: Key, trip: str, stream_id: int, number: int) -> Haul:
        """The haul that has this record, new if need be."""
        position = stream_id << 31 | number
        if not (haul := self._hauls.get(key)):
            haul = self._hauls[key] = Haul(Summary("haul", key[1], trip), position)
        haul.position = min(haul.position, position)
        return haul

    def save(self) -> None:
        if not self._hauls:
            return
        connection, hauls, catches = self._connection, tables.hauls, tables.catches
        latest = latest_changes(connection, {unit for unit, _ in self._hauls})
        summaries = [haul.summary for haul in self._hauls.values()]
        trees = (tree for summary in summaries for tree in (summary.counts, summary.sizes))
        cells = iter(pack(connection, map(leaves, trees)))
        known, new = {}, []
        for (unit, name), haul in self._hauls.items():
            columns = _columns(haul, latest[unit] + 1)
            columns |= {"catch_cells": next(cells), "size_cells": next(cells)}
            if haul.id:
                known[haul.id] = columns
            else:
                new.append({"unit": unit, "name": name, **columns})
        if known:
            update_by_id(connection, hauls, known)
            connection.execute(catches.delete().where(catches.c.haul_id.in_(known)))
        if new:
            for row in connection.execute(
                hauls.insert().returning(*hauls.c["id", "unit", "name"]), new
            ):
                self._hauls[row.unit, row.name].id = row.id
        counts = [
            (haul.id, species, fate, count)
            for haul in self._hauls.values()
            for species, fates in haul.summary.counts.items()
            for fate, count in fates.items()
        ]
        append(connection, catches, counts)


def latest_changes(connection: Connection, among: set[str] | None = None) -> dict[str, int]:
    """The highest `change` of each unit's hauls, or 0."""
    hauls, units = tables.hauls, tables.units
    highest = sql.select(sql.func.max(hauls.c.change)).where(hauls.c.unit == units.c.id)
    query = sql.select(units.c.id, highest.scalar_subquery())
    if among is not None:
        query = query.where(units.c.id.in_(among))
    return {unit: change or 0 for unit, change in connection.execute(query)}


def _columns(haul: Haul, change: int) -> Row:
    summary = haul.summary
    started_ms, ended_ms, trusted = summary.times() or (None, None, False)
    return {
        "trip": summary.trip,
        "position": haul.position,
        "started_ms": started_ms,
        "ended_ms": ended_ms,
        "trusted": trusted,
        "open": not summary.ended,
        "observed_s": summary.observed_s,
        "blind_s": summary.blind_s,
        "area": summary.area,
        "total": summary.total,
        "summary": msgspec.json.encode(summary).decode(),
        "pots": summary.pots,
        "change": change,
    }
