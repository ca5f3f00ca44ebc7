"""Who may log in: `users.json` in the shore's folder, with scrypt hashes."""

import re
from pathlib import Path

import msgspec
from filelock import FileLock
from werkzeug.security import generate_password_hash

from haulcam.errors import HaulcamError
from haulcam.files import write_atomically

FORMAT = 1
SHORTEST, LONGEST = 10, 256


class _File(msgspec.Struct):
    hashes: dict[str, str]
    format: int = FORMAT


class Users:
    """The file is read at each use, so a change needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "users.json"

    def hashes(self) -> dict[str, str] | None:
        """None until the first user is added. Removing the last does not open the dashboard."""
        try:
            content = msgspec.json.decode(self._path.read_bytes(), type=_File)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise HaulcamError(
                "users.json is damaged; remove it and add the users again"
            ) from error
        if content.format > FORMAT:
            raise HaulcamError("users.json needs a newer haulcam")
        return content.hashes

    def set_password(self, name: str, password: str) -> None:
        if not re.fullmatch(r"[\w.@+-]{1,64}", name):
            raise HaulcamError("a user's name is up to 64 letters, digits and . @ + - _")
        if not SHORTEST <= len(password) <= LONGEST or not password.isprintable():
            raise HaulcamError(f"a password is {SHORTEST} to {LONGEST} printable characters")
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._change(name, generate_password_hash(password, "scrypt"))

    def remove(self, name: str) -> None:
        if name not in (self.hashes() or {}):
            raise HaulcamError(f"there is no user {name!r}")
        self._change(name, None)

    def _change(self, name: str, hashed: str | None) -> None:
        with FileLock(self._path.with_suffix(".lock")):
            hashes = {**(self.hashes() or {}), name: hashed}
            kept = {user: text for user, text in hashes.items() if text}
            write_atomically(self._path, msgspec.json.encode(_File(kept)), 0o600)
