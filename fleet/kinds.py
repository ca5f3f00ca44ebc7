"""A haul's totals as rows of numbers, which the dashboard loads with no parsing."""

import struct
from collections.abc import Iterable

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from fleet.rows import insert_missing
from fleet.tables import kinds
from haulcam.frequencies import LENGTHS, Branch, Leaf

CELL = struct.Struct("<3i")
"""The id of a kind, a length in millimetres or 0, and a number of animals."""


def read_kinds(connection: Connection) -> dict[int, Branch]:
    """A kind is a species, a fate, and for sizes the rest of a branch, short of the length."""
    decode = msgspec.json.Decoder(Branch).decode
    return {row.id: decode(row.name) for row in connection.execute(kinds.select())}


def is_length(branch: Branch) -> bool:
    return branch[2:3] == (LENGTHS,)


def pack(connection: Connection, groups: Iterable[Iterable[Leaf]]) -> list[bytes]:
    """The cells of each group of leaves, numbering any kind that is new."""
    cells = [
        [(b[:-1], int(b[-1]), count) if is_length(b) else (b, 0, count) for b, count in group]
        for group in groups
    ]
    ids = _ids(connection, {kind for group in cells for kind, _, _ in group})
    return [b"".join([CELL.pack(ids[kind], mm, n) for kind, mm, n in group]) for group in cells]


def _ids(connection: Connection, wanted: set[Branch]) -> dict[Branch, int]:
    names = {msgspec.json.encode(kind).decode(): kind for kind in wanted}
    query = sql.select(kinds.c.name, kinds.c.id)
    ids = {name: number for name, number in connection.execute(query)}  # noqa: C416
    # In order, so that two receivers which add the same kinds cannot wait for each other.
    if missing := sorted(names.keys() - ids.keys()):
        insert_missing(connection, kinds, [{"name": name} for name in missing])
        return _ids(connection, wanted)
    return {kind: ids[name] for name, kind in names.items()}
