"""The ledger as the sender sees it: what shore has acknowledged, and what is still to go."""

import sqlite3
from typing import NamedTuple

import msgspec

from haulcam.records import Alert, Record
from sync.batch import Span
from sync.database import Database, read_state, write_state
from sync.entries import from_line
from sync.notices import Author, Notice, describe_alert, summary_notice
from sync.protocol import MAX_STREAMS, Offer, Receipt
from sync.summary import Summary


class Agreement(NamedTuple):
    """What came of shore's answer to an offer."""

    missing: list[Span]
    whole: bool
    """Whether it speaks for every stream. If not, another offer must follow."""
    gone_on: bool
    gone_back: bool
    """Whether shore has lost something that it had acknowledged."""


class Outbox:
    def __init__(self, database: Database, author: Author) -> None:
        self.database = database
        self.author = author

    def backlog(self) -> int:
        """The number of records that shore has not acknowledged."""
        with self.database.transaction() as connection:
            query = "SELECT total(last - acknowledged) FROM streams"
            return int(connection.execute(query).fetchone()[0])

    def news(self, after_serial: int) -> tuple[int, set[str]]:
        """The latest serial, and the kinds of record written after `after_serial`."""
        with self.database.transaction() as connection:
            query = "SELECT coalesce(max(serial), 0) FROM records"
            (latest,) = connection.execute(query).fetchone()
            query = "SELECT DISTINCT kind FROM records WHERE serial > ?"
            return latest, {kind for (kind,) in connection.execute(query, (after_serial,))}

    def offer(self, offer_id: str) -> Offer:
        """List the oldest streams for which the checkpoint does not stand."""
        with self.database.transaction() as connection:
            query = f"SELECT name FROM streams WHERE vouched < last ORDER BY id LIMIT {MAX_STREAMS}"
            streams = [name for (name,) in connection.execute(query)]
            checkpoint = read_state(connection, "checkpoint", "")
        return Offer(offer_id, streams, checkpoint or None, self.author.vessel, self.backlog())

    def agree(self, offer: Offer, receipt: Receipt) -> Agreement:
        """Take shore's word for what it has, even where that is less than before."""
        with self.database.transaction(write=True) as connection:
            if read_state(connection, "checkpoint", "") != (offer.checkpoint or ""):
                return Agreement([], False, False, False)  # another sender or a salvage came first
            if receipt.forgotten:
                connection.execute("UPDATE streams SET vouched = 0")
            if receipt.checkpoint != offer.checkpoint:
                write_state(connection, "checkpoint", receipt.checkpoint)
            missing, gone_on, gone_back = [], False, False
            for stream in offer.streams:
                query = "SELECT last, acknowledged FROM streams WHERE name = ?"
                last, before = connection.execute(query, (stream,)).fetchone() or (0, 0)
                mark = min(receipt.marks.get(stream, 0), last)
                connection.execute(
                    "UPDATE streams SET acknowledged = ?, vouched = ? WHERE name = ?",
                    (mark, mark, stream),
                )
                gone_on |= mark > before
                gone_back |= mark < before
                if mark < last:
                    missing.append(Span(stream, mark + 1, last))
        whole = not receipt.forgotten and len(offer.streams) < MAX_STREAMS
        return Agreement(missing, whole, gone_on, gone_back)

    def acknowledge(self, marks: dict[str, int]) -> None:
        """Raise marks. Receipts for batches may overtake each other, so these never lower one."""
        with self.database.transaction(write=True) as connection:
            connection.executemany(
                "UPDATE streams SET acknowledged = max(acknowledged, min(?, last)) WHERE name = ?",
                [(mark, stream) for stream, mark in marks.items()],
            )

    def read(self, spans: list[Span]) -> tuple[list[Record], list[Span]]:
        """The records in these spans, and the numbers among them that are lost."""
        records, lost = [], []
        with self.database.transaction() as connection:
            for span in spans:
                expected = span.first
                for record in _read_span(connection, span):
                    if record.number > expected:
                        lost.append(Span(span.stream, expected, record.number - 1))
                    records.append(record)
                    expected = record.number + 1
                if expected <= span.last:
                    lost.append(Span(span.stream, expected, span.last))
        return records, lost

    def alerts(self) -> list[Notice]:
        """The alerts that no broker has taken, oldest first."""
        query = "SELECT line FROM alerts_due CROSS JOIN records USING (serial) ORDER BY serial"
        with self.database.transaction() as connection:
            entries = [from_line(line) for (line,) in connection.execute(query)]
        notices = []
        for entry in filter(None, entries):
            if isinstance(alert := entry.record.body, Alert):
                payload = msgspec.json.encode(describe_alert(self.author, entry.record, alert))
                notices.append(Notice("alert", payload, retain=False, alert=entry.serial))
        return notices

    def summaries(self) -> list[Notice]:
        """The summaries that have changed since a broker took them: trips first, newest first."""
        query = (
            "SELECT body FROM summaries WHERE revision > published ORDER BY period DESC, rowid DESC"
        )
        with self.database.transaction() as connection:
            changed = [
                msgspec.json.decode(row[0], type=Summary) for row in connection.execute(query)
            ]
        return [notice for one in changed if (notice := summary_notice(self.author, one))]

    def published(self, notices: list[Notice]) -> None:
        with self.database.transaction(write=True) as connection:
            connection.executemany(
                "UPDATE summaries SET published = ? WHERE id = ?",
                [notice.summary for notice in notices if notice.summary],
            )
            connection.executemany(
                "DELETE FROM alerts_due WHERE serial = ?",
                [(notice.alert,) for notice in notices if notice.alert],
            )

    def unpublish(self) -> None:
        """Have every summary published again."""
        with self.database.transaction(write=True) as connection:
            connection.execute("UPDATE summaries SET published = 0")


def _read_span(connection: sqlite3.Connection, span: Span) -> list[Record]:
    rows = connection.execute(
        "SELECT line FROM records WHERE stream = (SELECT id FROM streams WHERE name = ?)"
        " AND number BETWEEN ? AND ? ORDER BY number",
        span,
    ).fetchall()
    return [entry.record for (line,) in rows if (entry := from_line(line))]
