"""Writing a unit's records to a card."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from haulcam.files import replacing
from haulcam.unit import Unit
from sync.batch import Batch, Span
from sync.export import FORMAT, SUFFIX, Cover, Header, write_export
from sync.ledger import Ledger
from sync.notices import Author, health_notice
from sync.outbox import Outbox
from sync.protocol import MAX_STREAMS
from sync.watcher import health_fields

BATCH_RECORDS = 500


def export_records(unit: Unit, folder: Path, serial: int, key: bytes) -> tuple[Path, int]:
    """Export every record, and give the file and their number."""
    path, sizes = folder / f"{unit.id}-{serial}{SUFFIX}", []
    author = Author(unit.id, unit.read_settings().vessel)

    def batches(ledger: Ledger) -> Iterator[Batch]:
        for spans in _pages(ledger):
            batch = Batch("export", *Outbox(ledger.database, author).read(spans))
            sizes.append(len(batch.records))
            yield batch

    folder.mkdir(exist_ok=True)
    with Ledger(unit.ledger_path) as ledger, replacing(path) as file:
        health = health_notice(author, ledger.clock(), 0, health_fields(unit))
        cover = Cover(author.vessel, msgspec.json.decode(health.payload))
        write_export(file, Header(FORMAT, unit.id, serial), key, cover, batches(ledger))
    return path, sum(sizes)


def _pages(ledger: Ledger) -> Iterator[list[Span]]:
    with ledger.database.transaction() as connection:
        streams = connection.execute("SELECT name, last FROM streams ORDER BY id").fetchall()
    page: list[Span] = []
    size = 0
    for name, last in streams:
        for first in range(1, last + 1, BATCH_RECORDS):
            page.append(span := Span(name, first, min(first + BATCH_RECORDS - 1, last)))
            size += span.last - first + 1
            if size >= BATCH_RECORDS or len(page) == MAX_STREAMS:
                yield page
                page, size = [], 0
    if page:
        yield page
