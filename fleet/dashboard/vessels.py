"""The state of each unit, as shore last heard it."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from fleet.dashboard.totals import Catch
from fleet.listing import Selection
from fleet.tables import units
from haulcam.live import Fault

SILENT_S = 72 * 3600
"""Longer than a weekend in harbour with the power off."""


class Report(msgspec.Struct):
    """What the pages show of a unit's health message."""

    faults: list[Fault] = []
    model: str = ""
    software: str = ""
    processor: str = ""
    fps: float | None = None
    temperature_c: float | None = None
    disk_free_mb: int | None = None
    gps: str = ""


class Vessel(NamedTuple):
    unit: str
    name: str
    heard_ms: int | None
    silent_s: float | None
    online: bool
    backlog: int
    report: Report
    today: dict[str, int]

    @property
    def silent(self) -> bool:
        return self.silent_s is None or self.silent_s > SILENT_S


def list_vessels(connection: Connection, catch: Catch, unit: str | None = None) -> list[Vessel]:
    """Those with faults first, then the silent, then by name."""
    now_s, day = time.time(), datetime.now(UTC).date()
    today = catch.where(Selection(since=day, until=day)).by_species("unit")
    query = units.select().where(units.c.id == unit) if unit else units.select()
    vessels = [
        Vessel(
            row.id,
            row.vessel.strip() or row.id,
            row.heard_ms,
            row.heard_ms and now_s - row.heard_ms / 1000,
            row.online,
            row.backlog,
            _report(row.health),
            today.get(row.id, {}),
        )
        for row in connection.execute(query)
    ]
    return sorted(vessels, key=lambda v: (not v.report.faults, not v.silent, v.name.casefold()))


def vessel_names(connection: Connection) -> dict[str, str]:
    """By unit, in order of name."""
    rows = connection.execute(units.select().with_only_columns(units.c.id, units.c.vessel))
    names = {unit: vessel.strip() or unit for unit, vessel in rows}
    return dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))


def _report(text: str | None) -> Report:
    """A field in a shape that this version does not know must not hide the others."""
    with suppress(ValueError):
        return msgspec.json.decode(text or "{}", type=Report)
    fields: dict[str, Any] = {}
    with suppress(ValueError):
        for name, value in msgspec.json.decode(text or "{}").items():
            with suppress(ValueError):
                fields[name] = getattr(msgspec.convert({name: value}, Report), name, None)
    return Report(**{name: fields[name] for name in Report.__struct_fields__ if name in fields})
