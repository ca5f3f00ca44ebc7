"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def _keys(**kinds: Any) -> list[Column[Any]]:
    return [
        Column(name, kind, primary_key=True, autoincrement=False) for name, kind in kinds.items()
    ]


def _columns(nullable: bool = False, **kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=nullable) for name, kind in kinds.items()]


def _serial() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _stamped() -> list[Column[Any]]:
    return _keys(stream_id=Integer, number=Integer) + _columns(
        boot=Text, monotonic_ms=BigInteger, time_ms=BigInteger, trusted=Boolean, area=Text
    )


def upgrade() -> None:
    op.create_table("shore", *_keys(name=Text), *_columns(value=Text))
    op.create_table(
        "units",
        *_keys(id=Text),
        *_columns(vessel=Text, online=Boolean, backlog=BigInteger, checkpoints=Text),
        *_columns(nullable=True, heard_ms=BigInteger, health=Text),
    )
    op.create_table("streams", _serial(), *_columns(name=Text, unit=Text, held=Text, lost=Text))
    op.create_index("streams_by_name", "streams", ["name"], unique=True)
    op.create_table(
        "hauls",
        _serial(),
        *_columns(unit=Text, name=Text, trip=Text, position=BigInteger),
        *_columns(nullable=True, started_ms=BigInteger, ended_ms=BigInteger),
        *_columns(trusted=Boolean, open=Boolean, observed_s=Double, blind_s=Double),
        *_columns(area=Text, total=Integer, summary=Text),
        *_columns(nullable=True, pots=Integer),
        *_columns(change=BigInteger),
    )
    op.create_index("hauls_by_change", "hauls", ["unit", "change"])
    op.create_index("hauls_by_name", "hauls", ["name", "unit"], unique=True)
    op.create_index("hauls_by_unit", "hauls", ["unit", "started_ms"])
    op.create_index("hauls_by_time", "hauls", ["started_ms"])
    op.create_table(
        "catches",
        *_keys(haul_id=Integer, species=Text, fate=Text),
        *_columns(animals=Integer),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "animals",
        *_stamped(),
        *_columns(haul_id=Integer, species=Text, fate=Text, struck=Boolean),
        *_columns(score=Double, duration_s=Double, model=Text),
        *_columns(nullable=True, extra=Text, seen_species=Text, seen_fate=Text),
        *_columns(nullable=True, revision=Integer, corrected_by=Text),
        sqlite_with_rowid=False,
    )
    op.create_index("animals_by_haul", "animals", ["haul_id", "stream_id", "number"])
    op.create_table(
        "records", *_stamped(), *_columns(unit=Text, trip=Text, haul=Text, kind=Text, body=Text)
    )
    op.create_index("records_by_kind", "records", ["unit", "kind"])
    op.create_table(
        "waiting", *_keys(unit=Text, record=Text), *_columns(stream=Text, number=Integer, body=Text)
    )
    op.create_table(
        "alerts",
        *_keys(unit=Text, record=Text),
        *_columns(time_ms=BigInteger, trusted=Boolean, received_ms=BigInteger),
        *_columns(code=Text, text=Text),
    )
    op.create_index("alerts_by_arrival", "alerts", ["received_ms"])
    op.create_table(
        "rejects",
        _serial(),
        *_columns(received_ms=BigInteger, topic=Text, reason=Text),
        *_columns(size=Integer, payload=LargeBinary),
    )
