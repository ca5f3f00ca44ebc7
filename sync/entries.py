"""A record as the ledger stores it: one checksummed line that can be read with nothing else."""

import re
import zlib
from collections.abc import Iterator
from mmap import mmap

import msgspec

from haulcam.records import Record

_LINE = re.compile(rb'[0-9a-f]{8}\[\["[0-9a-f]{16}",[^\n]{1,4000}\n')


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A record, and what stays on the unit."""

    record: Record
    serial: int
    """Its place in the order of writing."""
    picture: str | None = None
    track: str | None = None
    """The held track that it settled."""


_decoder = msgspec.json.Decoder(Entry)


def to_line(entry: Entry) -> bytes:
    text = msgspec.json.encode(entry)
    return b"%08x%b\n" % (zlib.crc32(text), text)


def from_line(line: object) -> Entry | None:
    """The entry, or None if the line is damaged."""
    if not isinstance(line, bytes):
        return None
    text = line[8:-1]
    return _decoder.decode(text) if text and line[:8] == b"%08x" % zlib.crc32(text) else None


def find_entries(content: bytes | mmap) -> Iterator[Entry]:
    """Every intact entry in the bytes of a database, whatever the state of its pages."""
    position = 0
    while match := _LINE.search(content, position):
        if entry := from_line(match[0]):
            yield entry
        position = match.end() if entry else match.start() + 1
