"""The owner's signing key, and each unit's key for secrets. docs/cards.md says how they work."""

import hashlib
import hmac
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hpke, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from haulcam.errors import HaulcamError
from haulcam.files import write_atomically
from haulcam.unit import Unit, UnitId

OWNER_KEY, OWNER_PUB = "owner.key", "owner.pub"
UNIT_KEY = "unit.key"
ADDRESS_SUFFIX = ".unit"
MAX_KEY_BYTES = 4096

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_SEALED_FOR = b"haulcam card 1"


class Address(msgspec.Struct, frozen=True):
    """What a laptop must know of a unit to send it secrets. It is no secret itself."""

    id: UnitId
    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    format: int = 1

    @classmethod
    def read(cls, path: Path) -> "Address":
        try:
            return msgspec.json.decode(_read(path), type=cls)
        except ValueError as error:
            raise HaulcamError(f"{path}: not a unit's {ADDRESS_SUFFIX} file") from error

    def write(self, folder: Path) -> Path:
        path, content = folder / f"{self.id}{ADDRESS_SUFFIX}", msgspec.json.encode(self)
        if not path.is_file() or _read(path) != content:
            write_atomically(path, content)
        return path

    def seal(self, secret: bytes) -> bytes:
        return _SUITE.encrypt(secret, X25519PublicKey.from_public_bytes(self.key), _SEALED_FOR)


def address_of(unit: Unit) -> Address:
    return Address(unit.id, _unit_key(unit).public_key().public_bytes_raw())


def unseal(unit: Unit, sealed: bytes) -> bytes:
    try:
        return _SUITE.decrypt(sealed, _unit_key(unit), _SEALED_FOR)
    except InvalidTag as error:
        raise HaulcamError(
            "the card's secrets were made for an earlier key of this unit"
        ) from error


def make_owner_keys(folder: Path) -> Ed25519PublicKey:
    if (folder / OWNER_KEY).exists():
        raise HaulcamError(f"{folder / OWNER_KEY} exists, and units may trust it; it was kept")
    folder.mkdir(parents=True, exist_ok=True)
    key = Ed25519PrivateKey.generate()
    write_atomically(folder / OWNER_PUB, public_pem(key.public_key()))
    write_atomically(folder / OWNER_KEY, _private_pem(key), 0o600)
    return key.public_key()


def read_owner_key(path: Path) -> Ed25519PrivateKey:
    key = _parse_private(_read(path))
    if not isinstance(key, Ed25519PrivateKey):
        raise HaulcamError(f"{path}: not an {OWNER_KEY} from `haulcam keys`")
    return key


def read_owner_pub(path: Path) -> Ed25519PublicKey:
    return parse_owner_pub(_read(path), str(path))


def parse_owner_pub(pem: bytes, origin: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise HaulcamError(f"{origin}: not an {OWNER_PUB} from `haulcam keys`")
    return key


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def owner_of(unit: Unit) -> Ed25519PublicKey | None:
    path = unit.folder / OWNER_PUB
    return read_owner_pub(path) if path.exists() else None


def trust(unit: Unit, key: Ed25519PublicKey) -> None:
    """Give a unit its owner. That happens once; only the owner can name the next."""
    with unit.changing():
        if (owner := owner_of(unit)) is None:
            write_atomically(unit.folder / OWNER_PUB, public_pem(key))
        elif owner != key:
            raise HaulcamError(
                f"{unit.id} already trusts key {fingerprint(owner)}; "
                "hand it over with `haulcam card --new-owner`"
            )


def export_key(owner: Ed25519PrivateKey, unit_id: str, serial: int) -> bytes:
    """The key of one export. The owner can work it out again; the unit is told it in secret."""
    purpose = f"haulcam export 1 {unit_id} {serial}".encode()
    return hmac.digest(owner.private_bytes_raw(), purpose, "sha256")


def _unit_key(unit: Unit) -> X25519PrivateKey:
    path = unit.folder / UNIT_KEY
    with unit.changing():
        key = _parse_private(_read(path)) if path.exists() else None
        if not isinstance(key, X25519PrivateKey):  # a damaged one must not lock cards out
            key = X25519PrivateKey.generate()
            write_atomically(path, _private_pem(key), 0o600)
    return key


def _parse_private(pem: bytes) -> object:
    try:
        return serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None


def _private_pem(key: Ed25519PrivateKey | X25519PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_KEY_BYTES)
