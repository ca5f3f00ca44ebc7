"""The catch as rows, for export: one for each animal, or one for each haul."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection

from fleet.tables import animals, catches, hauls, streams, units
from haulcam.clock import EPOCH
from haulcam.errors import HaulcamError
from haulcam.species import SpeciesCodes
from sync.summary import Summary

DAY_MS = timedelta(days=1) // timedelta(milliseconds=1)
ROWS_AT_A_TIME = 2000
FATES = ("kept", "returned", "unknown")


class Listing(NamedTuple):
    columns: list[str]
    times: set[str]
    """The columns that hold milliseconds since 1970."""
    rows: Iterator[list[Any]]


@dataclass(frozen=True)
class Selection:
    vessels: tuple[str, ...] = ()
    """Names or unit ids. With none, every vessel."""
    since: date | None = None
    until: date | None = None
    """Both days are included, and are in UTC."""
    species: str | None = None
    fate: str | None = None
    """These two choose among animals. A haul is always listed whole."""

    def of_units(self, connection: Connection) -> ColumnElement[bool]:
        known = connection.execute(sql.select(units.c.id, units.c.vessel)).all()
        chosen = set()
        for name in self.vessels:
            found = {unit for unit, vessel in known if name.casefold() in (unit, vessel.casefold())}
            if not found:
                raise HaulcamError(f"no vessel or unit is called {name!r}")
            chosen |= found
        return hauls.c.unit.in_(chosen) if chosen else sql.true()

    def of_times(self, time_ms: ColumnElement[int]) -> ColumnElement[bool]:
        limits = []
        if self.since:
            limits.append(time_ms >= (self.since - EPOCH.date()).days * DAY_MS)
        if self.until:
            limits.append(time_ms < ((self.until - EPOCH.date()).days + 1) * DAY_MS)
        return sql.and_(sql.true(), *limits)


def list_animals(connection: Connection, selection: Selection, codes: SpeciesCodes) -> Listing:
    """Every animal that is not struck, as corrected, in the order in which it was counted."""
    columns = [
        *("id", "vessel", "unit", "trip", "haul", "time", "time_trusted", "species", "fao_code"),
        *("fate", "area", "score", "duration_s", "model", "corrected", "seen_as"),
    ]
    chosen = _hauls_in_order(selection.of_units(connection), hauls.c.id)
    # Haul by haul, the index gives the order, and the database never sorts the whole fleet.
    of_haul = (
        sql.select(
            streams.c.name,
            *animals.c["number", "time_ms", "trusted", "species", "fate", "area", "score"],
            *animals.c["duration_s", "model", "seen_species"],
        )
        .join_from(animals, streams, streams.c.id == animals.c.stream_id)
        .where(animals.c.haul_id == sql.bindparam("haul"), ~animals.c.struck)
        .where(selection.of_times(animals.c.time_ms))
        .where(animals.c.species == selection.species if selection.species else sql.true())
        .where(animals.c.fate == selection.fate if selection.fate else sql.true())
        .order_by(animals.c.stream_id, animals.c.number)
    )

    def rows() -> Iterator[list[Any]]:
        for *place, haul_id in connection.execute(chosen):
            found = connection.execute(
                of_haul, {"haul": haul_id}, execution_options={"yield_per": ROWS_AT_A_TIME}
            )
            for stream, number, time_ms, trusted, species, *details, seen in found:
                named = (species, codes[species])
                fixed = (seen is not None, seen or species)
                yield [f"{stream}-{number}", *place, time_ms, trusted, *named, *details, *fixed]

    return Listing(columns, {"time"}, rows())


def list_hauls(connection: Connection, selection: Selection, codes: SpeciesCodes) -> Listing:
    """Every haul that started in the period, with three columns for each species caught."""
    wanted = sql.and_(
        hauls.c.started_ms.is_not(None),
        selection.of_units(connection),
        selection.of_times(hauls.c.started_ms),
    )
    caught = sql.select(catches.c.species).join_from(
        catches, hauls, hauls.c.id == catches.c.haul_id
    )
    species = sorted(connection.scalars(caught.where(wanted).distinct()))
    labels = [f"{name} ({codes[name]})" if codes[name] else name for name in species]
    columns = [
        *("vessel", "unit", "trip", "haul", "started", "ended", "time_trusted", "area", "total"),
        *("observed_minutes", "blind_minutes", "models", "pots", "per_pot"),
        *(f"{label} {fate}" for label in labels for fate in FATES),
    ]
    chosen = _hauls_in_order(
        wanted, *hauls.c["started_ms", "ended_ms", "trusted", "area", "total", "summary"]
    )

    def rows() -> Iterator[list[Any]]:
        for *head, text in connection.execute(chosen):
            summary = msgspec.json.decode(text, type=Summary)
            minutes = (round(summary.observed_s / 60, 1), round(summary.blind_s / 60, 1))
            counts = (
                summary.counts.get(name, {}).get(fate, 0) for name in species for fate in FATES
            )
            pots = (summary.pots, summary.pots and round(summary.total / summary.pots, 2))
            yield [*head, *minutes, ", ".join(summary.models), *pots, *counts]

    return Listing(columns, {"started", "ended"}, rows())


LISTINGS = {"animal": list_animals, "haul": list_hauls}


def _hauls_in_order(wanted: ColumnElement[bool], *columns: ColumnElement[Any]) -> Any:
    return (
        sql.select(units.c.vessel, *hauls.c["unit", "trip", "name"], *columns)
        .join_from(hauls, units, units.c.id == hauls.c.unit)
        .where(wanted)
        .order_by(units.c.vessel, hauls.c.unit, hauls.c.position)
        .execution_options(yield_per=ROWS_AT_A_TIME)
    )
