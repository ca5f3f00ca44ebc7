"""Animals' traits, and each haul's totals as rows of numbers."""

import struct
from collections import defaultdict

import msgspec
import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("animals", Column("traits", Text))
    op.add_column("hauls", Column("catch_cells", LargeBinary))
    op.add_column("hauls", Column("size_cells", LargeBinary))
    kinds = op.create_table(
        "kinds", Column("id", Integer, primary_key=True), Column("name", Text, nullable=False)
    )
    op.create_index("kinds_by_name", "kinds", ["name"], unique=True)

    connection = op.get_bind()
    ids: dict[tuple[str, str], int] = {}
    cells: defaultdict[int, bytes] = defaultdict(bytes)
    query = sql.text("SELECT haul_id, species, fate, animals FROM catches")
    for haul, species, fate, animals in connection.execute(query).all():
        if (species, fate) not in ids:
            row = {"name": msgspec.json.encode([species, fate]).decode()}
            ids[species, fate] = connection.execute(
                kinds.insert().returning(kinds.c.id), row
            ).scalar_one()
        cells[haul] += struct.pack("<3i", ids[species, fate], 0, animals)
    if cells:
        update = sql.text("UPDATE hauls SET catch_cells = :cells WHERE id = :haul")
        connection.execute(update, [{"haul": haul, "cells": one} for haul, one in cells.items()])
