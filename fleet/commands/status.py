"""`haulcam fleet status`."""

from pathlib import Path
from typing import Any

import click
import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from fleet.commands.options import database_option
from fleet.numbers import StreamNumbers
from fleet.store import Store
from fleet.tables import catches, hauls, rejects, streams, units
from haulcam.clock import to_iso
from haulcam.options import data_option, json_option, print_json

SHOWN_REJECTS = 20


@click.command()
@data_option
@json_option
@database_option
def status(data: Path, as_json: bool, database: str | None) -> None:
    """Show each unit's totals and backlog, and the messages that were set aside."""
    with Store.open(data, database) as store, store.transaction() as connection:
        fleet, refused = _units(connection), _rejects(connection)
    if as_json:
        print_json({"units": fleet, "set_aside": refused})
        return
    if not fleet:
        click.echo("No unit has been heard yet.")
    for unit in fleet:
        counts = ", ".join(f"{count} {name}" for name, count in unit["counts"].items())
        lost = f", {unit['lost']} lost to a damaged card" if unit["lost"] else ""
        line = (
            f"{unit['unit']} {unit['vessel']}".rstrip() + f": {counts or 'no animals'}; "
            f"heard {unit['heard'] or 'never'}, {unit['backlog']} records to come{lost}"
        )
        # Names come from the boats, and must not drive the terminal.
        click.echo("".join(letter if letter.isprintable() else "?" for letter in line))
    for message in refused:
        click.echo("Set aside at {time}: {size} bytes on {topic}: {reason}".format(**message))


def _units(connection: Connection) -> list[dict[str, Any]]:
    found = {
        row.id: {
            "unit": row.id,
            "vessel": row.vessel,
            "heard": row.heard_ms and to_iso(row.heard_ms),
            "online": row.online,
            "backlog": row.backlog,
            "lost": 0,
            "counts": {},
            "health": row.health and msgspec.json.decode(row.health),
        }
        for row in connection.execute(units.select().order_by(units.c.vessel, units.c.id))
    }
    totals = (
        sql.select(hauls.c.unit, catches.c.species, sql.func.sum(catches.c.animals))
        .join_from(catches, hauls, hauls.c.id == catches.c.haul_id)
        .group_by(hauls.c.unit, catches.c.species)
        .order_by(catches.c.species)
    )
    for unit, species, count in connection.execute(totals):
        found[unit]["counts"][species] = count
    for row in connection.execute(streams.select().where(streams.c.lost != "[]")):
        found[row.unit]["lost"] += StreamNumbers.parse(row.id, row.held, row.lost).missing
    return list(found.values())


def _rejects(connection: Connection) -> list[dict[str, Any]]:
    latest = sql.select(*rejects.c["received_ms", "topic", "size", "reason"])
    return [
        {
            "time": to_iso(row.received_ms),
            "topic": row.topic,
            "size": row.size,
            "reason": row.reason,
        }
        for row in connection.execute(latest.order_by(rejects.c.id.desc()).limit(SHOWN_REJECTS))
    ]
