"""A card's folder: one signed list of orders, and the files that it names."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct

from device.cards.finding import CARD, child
from device.cards.wifi import Network
from haulcam.bundle import MAX_BYTES
from haulcam.errors import HaulcamError
from haulcam.files import check_within
from haulcam.keys import fingerprint
from haulcam.unit import UnitId

FORMAT = 1
MODEL = "model.haulcam"
SEALED_SUFFIX = ".sealed"
MAX_CARD_BYTES = 2**20
MAX_SERIAL = 2**53
_SIGNED_AS = b"haulcam card\n"

Part = Literal["model", "settings", "wifi", "enrolment", "export", "owner"]


class Entry(Struct, frozen=True):
    size: Annotated[int, Meta(ge=0, le=MAX_BYTES)]
    sha256: str

    @classmethod
    def of(cls, content: bytes) -> "Entry":
        return cls(len(content), hashlib.sha256(content).hexdigest())


class Orders(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    serial: Annotated[int, Meta(ge=1, le=MAX_SERIAL)]
    parts: list[Part]
    files: dict[str, Entry]
    units: list[UnitId] = []
    """Empty for every unit of this owner."""
    settings: dict[str, Any] | None = None
    new_owner: str | None = None


class Secrets(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What only one unit may read."""

    wifi: Network | None = None
    enrolment: bytes | None = None
    export_key: bytes | None = None
    settings: dict[str, Any] | None = None
    """Here instead of in the orders when they hold a password."""


class _Version(Struct):
    format: int


class _Signed(_Version):
    orders: msgspec.Raw
    signature: bytes


def sign(orders: Orders, key: Ed25519PrivateKey) -> bytes:
    """The content of `CARD`."""
    text = msgspec.json.encode(orders)
    content = msgspec.json.encode(_Signed(FORMAT, msgspec.Raw(text), key.sign(_SIGNED_AS + text)))
    check_within(len(content), MAX_CARD_BYTES, CARD, "a card's orders")
    return content


@dataclass(frozen=True)
class Card:
    """A card as found. Nothing in it is believed before `orders` has checked the signature."""

    folder: Path
    signed: _Signed

    @classmethod
    def read(cls, folder: Path) -> "Card":
        content = _read(folder, CARD, MAX_CARD_BYTES + 1)
        check_within(len(content), MAX_CARD_BYTES, CARD, "a card's orders")
        try:
            if (version := msgspec.json.decode(content, type=_Version).format) != FORMAT:
                raise HaulcamError(f"the card's format {version} needs a newer haulcam on the unit")
            return cls(folder, msgspec.json.decode(content, type=_Signed))
        except (ValueError, RecursionError) as error:
            raise HaulcamError(f"{CARD} is damaged or incomplete; make the card again") from error

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.signed.orders).hexdigest()

    def orders(self, owner: Ed25519PublicKey) -> Orders:
        try:
            owner.verify(self.signed.signature, _SIGNED_AS + bytes(self.signed.orders))
            return msgspec.json.decode(self.signed.orders, type=Orders)
        except InvalidSignature as error:
            raise HaulcamError(
                f"the card is not signed by this unit's owner (key {fingerprint(owner)}), "
                "or was changed after signing"
            ) from error
        except ValueError as error:
            raise HaulcamError(f"the card needs a newer haulcam on the unit ({error})") from error

    def file(self, orders: Orders, name: str) -> bytes:
        """Read once and checked, so that the card can be pulled out or swapped after this."""
        entry = orders.files.get(name)
        content = _read(self.folder, name, entry.size + 1) if entry else b""
        if Entry.of(content) != entry:
            raise HaulcamError(
                f"{name} is damaged, incomplete or not the one signed; make the card again"
            )
        return content


def _read(folder: Path, name: str, limit: int) -> bytes:
    path = child(folder, name)
    if path.is_symlink() or not path.is_file():
        raise HaulcamError(f"{name} is missing from the card; copy the whole haulcam folder")
    with path.open("rb") as file:
        return file.read(limit)
