"""Pages of trips, hauls and alerts, newest first."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection, Row

from fleet.listing import Selection
from fleet.tables import alerts, hauls
from haulcam.records import BYCATCH, NET_DAMAGE
from sync.summary import Summary


class Haul(NamedTuple):
    unit: str
    summary: Summary
    started_ms: int
    ended_ms: int
    trusted: bool


class Trip(NamedTuple):
    id: str
    hauls: list[Haul]
    """Oldest first."""

    @property
    def counts(self) -> Counter[str]:
        return sum((Counter(haul.summary.by_species) for haul in self.hauls), Counter())


def latest_hauls(connection: Connection, selection: Selection, skip: int, most: int) -> list[Haul]:
    # The index gives the ids, so the rows that are skipped are never read.
    newest = hauls.c.started_ms.desc(), hauls.c.id.desc()
    page = sql.select(hauls.c.id).where(_chosen(selection)).order_by(*newest)
    wanted = hauls.c.id.in_(page.offset(skip).limit(most))
    return _hauls(connection, wanted, *newest)


def latest_trips(connection: Connection, selection: Selection, skip: int, most: int) -> list[Trip]:
    """The whole of each trip that has a haul in the selection, which names one unit."""
    query = sql.select(hauls.c.trip).where(_chosen(selection)).group_by(hauls.c.trip)
    newest = query.order_by(sql.func.min(hauls.c.position).desc()).offset(skip).limit(most)
    trips = {name: Trip(name, []) for name in connection.scalars(newest)}
    wanted = _chosen(Selection(selection.vessels)) & hauls.c.trip.in_(trips)
    for haul in _hauls(connection, wanted, hauls.c.position):
        trips[haul.summary.trip].hauls.append(haul)
    return list(trips.values())


def latest_alerts(
    connection: Connection, selection: Selection, kind: str, skip: int, most: int
) -> Sequence[Row[Any]]:
    """In order of arrival. `kind` is "bycatch", "net-damage", "unit" for the rest, or empty."""
    query = alerts.select().where(selection.of_times(alerts.c.time_ms))
    if selection.vessels:
        query = query.where(alerts.c.unit.in_(selection.vessels))
    if kind:
        own = BYCATCH, NET_DAMAGE
        query = query.where(alerts.c.code == kind if kind in own else alerts.c.code.not_in(own))
    order = alerts.c.received_ms.desc(), alerts.c.time_ms.desc(), alerts.c.record
    return connection.execute(query.order_by(*order).offset(skip).limit(most)).all()


def _chosen(selection: Selection) -> ColumnElement[bool]:
    return sql.and_(
        hauls.c.started_ms.is_not(None),
        hauls.c.unit.in_(selection.vessels) if selection.vessels else sql.true(),
        selection.of_times(hauls.c.started_ms),
    )


def _hauls(connection: Connection, wanted: ColumnElement[bool], *order: Any) -> list[Haul]:
    query = sql.select(*hauls.c["unit", "summary", "started_ms", "ended_ms", "trusted"])
    return [
        Haul(unit, msgspec.json.decode(summary, type=Summary), *times)
        for unit, summary, *times in connection.execute(query.where(wanted).order_by(*order))
    ]
