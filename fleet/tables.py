"""The shore's tables. A change here needs a migration; a test compares the two."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0002"
metadata = MetaData()


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _stamped() -> list[Column[Any]]:
    """A record's identity, time and place."""
    return [
        _key("stream_id", Integer),
        _key("number", Integer),
        _required("boot", Text),
        _required("monotonic_ms", BigInteger),
        _required("time_ms", BigInteger),
        _required("trusted", Boolean),
        _required("area", Text),
    ]


shore = Table("shore", metadata, _key("name", Text), _required("value", Text))

units = Table(
    "units",
    metadata,
    _key("id", Text),
    _required("vessel", Text),
    Column("heard_ms", BigInteger),
    _required("online", Boolean),
    _required("backlog", BigInteger),
    Column("health", Text),
    _required("checkpoints", Text),
)

streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", Text),
    _required("unit", Text),
    _required("held", Text),
    _required("lost", Text),
    Index("streams_by_name", "name", unique=True),
)

hauls = Table(
    "hauls",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("unit", Text),
    _required("name", Text),
    _required("trip", Text),
    # Orders a unit's hauls as they were written, whatever its clock did.
    _required("position", BigInteger),
    # Null until the haul has an animal or a mark made by hand.
    Column("started_ms", BigInteger),
    Column("ended_ms", BigInteger),
    _required("trusted", Boolean),
    _required("open", Boolean),
    _required("observed_s", Double),
    _required("blind_s", Double),
    _required("area", Text),
    _required("total", Integer),
    # The `Summary` from which the other columns, and `catches`, are written.
    _required("summary", Text),
    Column("pots", Integer),
    # Rises with each change to any of the unit's hauls, so that a reader can follow them.
    _required("change", BigInteger),
    # The summary's counts and sizes, as `fleet.kinds` packs them. Null is the same as empty.
    Column("catch_cells", LargeBinary),
    Column("size_cells", LargeBinary),
    Index("hauls_by_change", "unit", "change"),
    Index("hauls_by_name", "name", "unit", unique=True),
    Index("hauls_by_unit", "unit", "started_ms"),
    Index("hauls_by_time", "started_ms"),
)

kinds = Table(
    "kinds",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", Text),
    Index("kinds_by_name", "name", unique=True),
)

catches = Table(
    "catches",
    metadata,
    _key("haul_id", Integer),
    _key("species", Text),
    _key("fate", Text),
    _required("animals", Integer),
    sqlite_with_rowid=False,
)

animals = Table(
    "animals",
    metadata,
    *_stamped(),
    _required("haul_id", Integer),
    # With corrections applied.
    _required("species", Text),
    _required("fate", Text),
    _required("struck", Boolean),
    _required("score", Double),
    _required("duration_s", Double),
    _required("model", Text),
    # JSON of its sizes and attributes, as the unit saw them.
    Column("traits", Text),
    # JSON of the fields that have no column yet.
    Column("extra", Text),
    # Null unless corrected: what the unit saw, and the correction that stands.
    Column("seen_species", Text),
    Column("seen_fate", Text),
    Column("revision", Integer),
    Column("corrected_by", Text),
    Index("animals_by_haul", "haul_id", "stream_id", "number"),
    sqlite_with_rowid=False,
)

# Every record that is not in `animals`, whole, whether or not this version knows its kind.
records = Table(
    "records",
    metadata,
    *_stamped(),
    _required("unit", Text),
    _required("trip", Text),
    _required("haul", Text),
    _required("kind", Text),
    _required("body", Text),
    Index("records_by_kind", "unit", "kind"),
)

# Corrections whose animals have not arrived.
waiting = Table(
    "waiting",
    metadata,
    _key("unit", Text),
    _key("record", Text),
    _required("stream", Text),
    _required("number", Integer),
    _required("body", Text),
)

alerts = Table(
    "alerts",
    metadata,
    _key("unit", Text),
    _key("record", Text),
    _required("time_ms", BigInteger),
    _required("trusted", Boolean),
    _required("received_ms", BigInteger),
    _required("code", Text),
    _required("text", Text),
    Index("alerts_by_arrival", "received_ms"),
)

rejects = Table(
    "rejects",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("received_ms", BigInteger),
    _required("topic", Text),
    _required("reason", Text),
    _required("size", Integer),
    _required("payload", LargeBinary),
)
