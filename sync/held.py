"""A confirmed track that has not ended, saved so that a power cut cannot lose it."""

from msgspec import Struct

from haulcam.clock import Stamp
from haulcam.records import Animal
from sync.periods import Place


class Held(Struct, frozen=True):
    key: str
    animal: Animal
    picture: str | None
    note: bytes
    stamp: Stamp
    """The time of its last hold."""
    place: Place
    track: str
    """Random, and the same on every copy of the card: see `Ledger.settle`."""
