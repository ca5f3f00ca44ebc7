"""What shore makes of a message from a unit."""

from typing import Any, NamedTuple

from sync import protocol
from sync.batch import Batch, decode_batch
from sync.link import Message
from sync.notices import AlertNotice, Status
from sync.protocol import Offer

MAX_NOTICE_BYTES = 16 * 1024
LEAVES = ("offer", "batch", "alert", "health", "status")


class Health(NamedTuple):
    """The message as it came, so that fields from a newer unit are kept."""

    text: str


Content = Offer | Batch | AlertNotice | Health | Status


class Delivery(NamedTuple):
    unit: str
    content: Content
    live: bool = True
    """False for what the broker had retained, which says nothing of when the unit was heard."""


def read_message(message: Message) -> Delivery:
    """Raises `ProtocolError` for anything that is malformed or too large."""
    unit, leaf = protocol.split_topic(message.topic)
    content: Content
    if leaf == "batch":
        content = decode_batch(message.payload)
    elif leaf == "offer":
        content = protocol.decode(message.payload, Offer)
    elif leaf == "alert":
        content = protocol.decode(message.payload, AlertNotice, MAX_NOTICE_BYTES)
    elif leaf == "health":
        protocol.decode(message.payload, dict[str, Any], MAX_NOTICE_BYTES)
        content = Health(message.payload.decode())
    else:
        content = protocol.decode(message.payload, Status, MAX_NOTICE_BYTES)
    return Delivery(unit, content, not message.retained)
