"""Taking deliveries into the store, each record once, in any order and from any receiver."""

import secrets
import time
from collections import defaultdict

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from fleet import tables
from fleet.filing import Filing
from fleet.numbers import Ranges, StreamNumbers
from fleet.rows import Row, insert_missing, update_by_id
from fleet.store import Store
from haulcam.records import Record
from sync.batch import Batch, spans_of
from sync.delivery import Delivery, Health
from sync.link import Message
from sync.notices import AlertNotice, Status
from sync.protocol import Offer, Receipt

KEPT_CHECKPOINTS = 16
KEPT_REJECTS, KEPT_REJECT_BYTES = 1000, 64 * 1024
NEW_UNIT = {"vessel": "", "online": False, "backlog": 0, "checkpoints": ""}


def commit(store: Store, deliveries: list[Delivery]) -> list[tuple[str, Receipt]]:
    """Store everything in one transaction, and return the receipts, each with its unit."""
    with store.transaction(write=True) as connection:
        intake = _Intake(connection, deliveries)
        answers = [(one.unit, receipt) for one in deliveries if (receipt := intake.take(one))]
        intake.finish()
    return answers


def set_aside(store: Store, message: Message, reason: str) -> None:
    """Keep a refused message for a person to look at."""
    rejects = tables.rejects
    with store.transaction(write=True) as connection:
        row = {
            "received_ms": _now_ms(),
            "topic": message.topic,
            "reason": reason,
            "size": len(message.payload),
            "payload": message.payload[:KEPT_REJECT_BYTES],
        }
        newest = connection.execute(rejects.insert().returning(rejects.c.id), row).scalar_one()
        connection.execute(rejects.delete().where(rejects.c.id <= newest - KEPT_REJECTS))


class _Intake:
    def __init__(self, connection: Connection, deliveries: list[Delivery]) -> None:
        self._connection = connection
        self._now_ms = _now_ms()
        self._units = _lock_units(connection, {delivery.unit for delivery in deliveries})
        self._streams = _lock_streams(connection, deliveries)
        self._filing = Filing(connection, self._now_ms)

    def take(self, delivery: Delivery) -> Receipt | None:
        unit, content = self._units[delivery.unit], delivery.content
        if isinstance(content, Status):
            unit["online"] = content.online
            return None
        if delivery.live:
            unit["heard_ms"] = self._now_ms
        if isinstance(content, Health):
            unit["health"] = content.text
        elif isinstance(content, AlertNotice):
            self._filing.add_alert(delivery.unit, content)
        elif isinstance(content, Offer):
            return self._answer(unit, content)
        else:
            return self._take_batch(delivery.unit, content)
        return None

    def finish(self) -> None:
        self._filing.finish()
        update_by_id(self._connection, tables.units, self._units)
        changed = {
            stream.id: {"held": _json(stream.held), "lost": _json(stream.lost)}
            for stream in self._streams.values()
            if stream.changed
        }
        update_by_id(self._connection, tables.streams, changed)

    def _answer(self, unit: Row, offer: Offer) -> Receipt:
        unit["vessel"], unit["backlog"] = offer.vessel, offer.backlog
        # A checkpoint is committed with or after the marks that it stands for. So a backup that
        # knows it has them all, and one that does not makes the boat offer everything again.
        issued = unit["checkpoints"].split()
        known = offer.checkpoint in issued
        checkpoint = offer.checkpoint if known and not offer.streams else secrets.token_hex(6)
        # The boat's own is kept fresh too, in case this answer is lost.
        latest = dict.fromkeys([checkpoint, *([offer.checkpoint] if known else []), *issued])
        unit["checkpoints"] = " ".join(map(str, list(latest)[:KEPT_CHECKPOINTS]))
        marks = {name: self._streams[name].mark for name in offer.streams}
        return Receipt(offer.id, marks, checkpoint, forgotten=bool(offer.checkpoint) and not known)

    def _take_batch(self, unit: str, batch: Batch) -> Receipt:
        start = 0
        for span in spans_of(batch.records):
            stream, base = self._streams[span.stream], start - span.first
            for first, last in stream.claim(span.first, span.last):
                self._file(unit, stream.id, batch.records[base + first : base + last + 1])
            start += span.last - span.first + 1
        lost: dict[str, Ranges] = defaultdict(list)
        for span in batch.lost:
            lost[span.stream].append((span.first, span.last))
        for name, ranges in lost.items():
            before = self._streams[name].missing
            self._streams[name].give_up(ranges)
            self._reduce_backlog(unit, self._streams[name].missing - before)
        return Receipt(batch.id, {name: self._streams[name].mark for name in batch.streams})

    def _file(self, unit: str, stream_id: int, records: list[Record]) -> None:
        self._filing.add(unit, stream_id, records)
        self._reduce_backlog(unit, len(records))

    def _reduce_backlog(self, unit: str, count: int) -> None:
        self._units[unit]["backlog"] = max(self._units[unit]["backlog"] - count, 0)


def _lock_units(connection: Connection, names: set[str]) -> dict[str, Row]:
    """Receivers take turns at a unit. They lock in one order, so they cannot deadlock."""
    units = tables.units
    insert_missing(connection, units, [{"id": name, **NEW_UNIT} for name in sorted(names)])
    query = units.select().where(units.c.id.in_(names)).order_by(units.c.id).with_for_update()
    rows = [dict(row) for row in connection.execute(query).mappings()]
    return {row.pop("id"): row for row in rows}


def _lock_streams(connection: Connection, deliveries: list[Delivery]) -> dict[str, StreamNumbers]:
    """Streams are fleet-wide, so a card that is copied and given a new identity doubles nothing."""
    owners: dict[str, str] = {}
    for unit, content, _ in deliveries:
        if isinstance(content, Offer | Batch):
            owners |= dict.fromkeys(content.streams, unit)
    streams, found = tables.streams, {}

    def fetch(names: list[str]) -> None:
        query = sql.select(streams).where(streams.c.name.in_(names)).order_by(streams.c.id)
        for row in connection.execute(query.with_for_update()) if names else ():
            found[row.name] = StreamNumbers.parse(row.id, row.held, row.lost)

    fetch(list(owners))
    # In the order of the offer, which is the order in which they were written.
    new = [name for name in owners if name not in found]
    rows = [{"name": name, "unit": owners[name], "held": "[]", "lost": "[]"} for name in new]
    insert_missing(connection, streams, rows)
    fetch(new)
    return found


def _json(ranges: Ranges) -> str:
    return msgspec.json.encode(ranges).decode()


def _now_ms() -> int:
    return time.time_ns() // 10**6
