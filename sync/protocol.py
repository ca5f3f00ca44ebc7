"""The topics, and the small JSON messages of the exchange. docs/protocol.md describes them."""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from haulcam.errors import HaulcamError
from haulcam.records import Name, StreamId

ROOT = "haulcam/v1"
UNIT = re.compile(r"[a-z0-9][a-z0-9-]{0,31}")
MAX_MESSAGE_BYTES = 256 * 1024
MAX_STREAMS = 200

Token = Annotated[str, Meta(pattern=r"\A[0-9a-z]{1,32}\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
T = TypeVar("T")


class ProtocolError(HaulcamError):
    """A message that breaks the protocol."""


class Offer(Struct, frozen=True, omit_defaults=True):
    """A boat asks how much shore has of these streams."""

    id: Token
    streams: Annotated[list[StreamId], Meta(max_length=MAX_STREAMS)] = []
    checkpoint: Token | None = None
    """Stands for every stream that is not listed: shore had all of them when it issued this."""
    vessel: Name = ""
    backlog: Count = 0


class Receipt(Struct, frozen=True, omit_defaults=True):
    """Shore's answer to an offer or a batch, sent after its commit."""

    answers: Token
    marks: dict[StreamId, Count] = {}
    """For each stream, the highest number up to which nothing is missing."""
    checkpoint: Token | None = None
    """In the answer to an offer, and required there."""
    forgotten: bool = False
    """Shore does not know the offer's checkpoint: it is new, or was restored from a backup."""


def topic(unit: str, leaf: str) -> str:
    return f"{ROOT}/{unit}/{leaf}"


def split_topic(name: str) -> tuple[str, str]:
    """The unit and the leaf."""
    unit, _, leaf = name.removeprefix(f"{ROOT}/").partition("/")
    if not UNIT.fullmatch(unit):
        raise ProtocolError("the topic does not name a unit")
    return unit, leaf


def check_size(payload: bytes, limit: int = MAX_MESSAGE_BYTES) -> None:
    if len(payload) > limit:
        raise ProtocolError(f"larger than {limit} bytes")


def decode(payload: bytes, kind: type[T], limit: int = MAX_MESSAGE_BYTES) -> T:
    check_size(payload, limit)
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError(str(error)) from error
