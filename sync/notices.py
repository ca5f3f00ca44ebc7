"""The plain JSON that any MQTT client can use: summaries, alerts, health and status."""

from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from haulcam import __version__
from haulcam.clock import LATEST_MS, Stamp, to_iso
from haulcam.records import Alert, Name, Record
from sync.summary import Summary

ONLINE = b'{"online":true}'
OFFLINE = b'{"online":false}'


class Author(NamedTuple):
    """Whose notices they are."""

    unit: str
    vessel: str


class Notice(NamedTuple):
    leaf: str
    payload: bytes
    retain: bool = True
    summary: tuple[int, str] | None = None
    """The revision and id of the summary in it."""
    alert: int | None = None
    """The serial of the alert in it."""


class Status(Struct, frozen=True):
    online: bool


class AlertNotice(Struct, frozen=True):
    unit: str
    vessel: str
    id: Name
    """The id of its record, by which a repeat is known."""
    code: Name
    text: str
    time: str
    time_ms: Annotated[int, Meta(ge=0, le=LATEST_MS)]
    time_trusted: bool


def summary_notice(author: Author, summary: Summary) -> Notice | None:
    """None for a haul or trip in which nothing has happened yet."""
    if not (content := describe_summary(author, summary)):
        return None
    leaf = f"{summary.period}s/{summary.id}"
    return Notice(leaf, msgspec.json.encode(content), summary=(summary.revision, summary.id))


def describe_summary(author: Author, summary: Summary) -> dict[str, Any] | None:
    if not (times := summary.times()):
        return None
    started_ms, ended_ms, trusted = times
    return {
        **author._asdict(),
        "trip": summary.trip,
        summary.period: summary.id,
        "revision": summary.revision,
        "open": not summary.ended,
        "started": to_iso(started_ms),
        "ended": to_iso(ended_ms),
        "time_trusted": trusted,
        "observed_minutes": round(summary.observed_s / 60, 1),
        "blind_minutes": round(summary.blind_s / 60, 1),
        "area": summary.area or None,
        "models": summary.models,
        "total": summary.total,
        "counts": summary.counts,
        **({"pots": summary.pots} if summary.pots else {}),
        **({"sizes": summary.sizes_by_species} if summary.sizes else {}),
    }


def describe_alert(author: Author, record: Record, alert: Alert) -> AlertNotice:
    wall_ms, trusted = record.stamp.wall_ms, record.stamp.trusted
    return AlertNotice(
        *author, record.id, alert.code, alert.text, to_iso(wall_ms), wall_ms, trusted
    )


def health_notice(author: Author, now: Stamp, backlog: int, readings: dict[str, Any]) -> Notice:
    content = {
        **author._asdict(),
        "software": __version__,
        "time": to_iso(now.wall_ms),
        "time_trusted": now.trusted,
        "backlog": backlog,
        **readings,
    }
    return Notice("health", msgspec.json.encode(content))
