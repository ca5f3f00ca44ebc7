"""Handing a Wi-Fi network from a card to NetworkManager, which takes it only from root."""

import hashlib
import os
import uuid
from pathlib import Path

import msgspec

from haulcam.errors import HaulcamError
from haulcam.files import write_atomically

PENDING = "wifi.json"
CONNECTIONS = Path("/etc/NetworkManager/system-connections")
MAX_PENDING_BYTES = 65536


class Network(msgspec.Struct, frozen=True):
    ssid: bytes
    psk: bytes = b""
    """The WPA key, which is derived from the password. Empty for an open network."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.ssid) <= 32 or len(self.psk) not in (0, 32):
            raise ValueError("a Wi-Fi name is 1 to 32 bytes long")

    @classmethod
    def of(cls, name: str, password: str) -> "Network":
        ssid, phrase = os.fsencode(name), os.fsencode(password)
        if phrase and not 8 <= len(phrase) <= 63:
            raise HaulcamError("a Wi-Fi password is 8 to 63 characters long")
        try:
            return cls(ssid, hashlib.pbkdf2_hmac("sha1", phrase, ssid, 4096, 32) if phrase else b"")
        except ValueError as error:
            raise HaulcamError(str(error)) from error

    @property
    def name(self) -> str:
        return self.ssid.decode(errors="replace")


class Pending(msgspec.Struct):
    networks: list[Network] = []
    format: int = 1


def read_pending(folder: Path) -> Pending:
    """Root reads this from a folder that is not root's, so it follows no link."""
    try:
        handle = os.open(folder / PENDING, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(handle, "rb") as file:
            return msgspec.json.decode(file.read(MAX_PENDING_BYTES) or b"", type=Pending)
    except (OSError, ValueError):
        return Pending()


def write_connection(network: Network, folder: Path) -> Path:
    """A keyfile in which the name and the key are only digits, whatever they hold."""
    label = f"haulcam-{hashlib.sha256(network.ssid).hexdigest()[:12]}"
    security = f"[wifi-security]\nkey-mgmt=wpa-psk\npsk={network.psk.hex()}\n\n"
    text = (
        f"[connection]\nid={label}\nuuid={uuid.uuid5(uuid.NAMESPACE_DNS, label)}\ntype=wifi\n"
        "autoconnect-retries=0\n\n"
        f"[wifi]\nmode=infrastructure\nssid={''.join(f'{byte};' for byte in network.ssid)}\n\n"
        f"{security if network.psk else ''}"
        "[ipv4]\nmethod=auto\n\n[ipv6]\nmethod=auto\n"
    )
    path = folder / f"{label}.nmconnection"
    write_atomically(path, text.encode(), 0o600)
    return path
