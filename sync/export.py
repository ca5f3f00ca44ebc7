"""A unit's records in a file, for a boat that never has signal. docs/cards.md has the format.

It holds the batches that MQTT would carry, so no picture and no finer position, and shore takes
them in the same way: a record that comes both ways is kept once.
"""

import os
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from haulcam.errors import HaulcamError
from haulcam.files import replacing
from haulcam.records import Name
from haulcam.unit import Unit, UnitId
from sync.batch import Batch, Span, decode_batch, encode_batch
from sync.ledger import Ledger
from sync.notices import Author, health_notice
from sync.outbox import Outbox
from sync.protocol import MAX_MESSAGE_BYTES, MAX_STREAMS
from sync.watcher import health_fields

EXPORTS, SUFFIX = "exports", ".export"
FORMAT = 1
BATCH_RECORDS = 500
NONCE_BYTES, TAG_BYTES = 12, 16


class Header(msgspec.Struct, frozen=True):
    """The first line, and the only part that is not encrypted."""

    format: int
    unit: UnitId
    serial: int


class Cover(msgspec.Struct, frozen=True):
    vessel: Name
    health: dict[str, Any]


def write_export(unit: Unit, folder: Path, serial: int, key: bytes) -> tuple[Path, int]:
    """Export every record, and give the file and their number."""
    path = folder / f"{unit.id}-{serial}{SUFFIX}"
    header = msgspec.json.encode(Header(FORMAT, unit.id, serial)) + b"\n"
    cipher, places, records = ChaCha20Poly1305(key), count(), 0
    folder.mkdir(exist_ok=True)
    with Ledger(unit.ledger_path) as ledger, replacing(path) as file:

        def put(content: bytes) -> None:
            nonce = os.urandom(NONCE_BYTES)
            sealed = nonce + cipher.encrypt(nonce, content, b"%b%d" % (header, next(places)))
            file.write(len(sealed).to_bytes(4, "big") + sealed)

        author = Author(unit.id, unit.read_settings().vessel)
        health = health_notice(author, ledger.clock(), 0, health_fields(unit))
        file.write(header)
        put(msgspec.json.encode(Cover(author.vessel, msgspec.json.decode(health.payload))))
        outbox = Outbox(ledger.database, author)
        for spans in _pages(ledger):
            batch = Batch("export", *outbox.read(spans))
            put(encode_batch(batch))
            records += len(batch.records)
        put(b"")  # tells a whole file from one that is cut short
    return path, records


def read_export(
    file: BinaryIO, key_for: Callable[[str, int], bytes]
) -> tuple[str, Cover, Iterator[Batch]]:
    """The unit's id, the cover, and the batches, each checked as it is reached."""
    line = file.readline(200)
    try:
        header = msgspec.json.decode(line, type=Header)
    except ValueError as error:
        raise HaulcamError("not a unit's export") from error
    if header.format != FORMAT:
        raise HaulcamError(f"export format {header.format} needs a newer haulcam")
    pieces = _pieces(file, line, ChaCha20Poly1305(key_for(header.unit, header.serial)))
    try:
        cover = msgspec.json.decode(next(pieces, b""), type=Cover)
    except ValueError as error:
        raise HaulcamError("not a unit's export") from error
    return header.unit, cover, map(decode_batch, pieces)


def _pieces(file: BinaryIO, header: bytes, cipher: ChaCha20Poly1305) -> Iterator[bytes]:
    for place in count():
        size = int.from_bytes(file.read(4), "big")
        sealed = file.read(min(size, NONCE_BYTES + MAX_MESSAGE_BYTES + TAG_BYTES))
        try:
            nonce, text = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
            content = cipher.decrypt(nonce, text, b"%b%d" % (header, place))
        except (InvalidTag, ValueError) as error:
            cause = "damaged or cut short" if place else "damaged, or for another owner's key"
            raise HaulcamError(f"the export is {cause}") from error
        if not content:
            return
        yield content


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
