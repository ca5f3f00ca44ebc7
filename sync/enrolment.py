"""A client's credentials: one PEM file that also says whose it is and which broker it is for."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from haulcam.errors import HaulcamError
from haulcam.files import KB, read_within

FILE_NAME = "enrolment.pem"
FORMAT = 1
MAX_BYTES, MAX_HEADER = 64 * KB, KB
CERTIFICATE = "-----BEGIN CERTIFICATE-----"


@dataclass(frozen=True)
class Enrolment:
    path: Path
    name: str
    broker: str
    authority_pem: str

    @classmethod
    def find(cls, folder: Path) -> "Enrolment | None":
        path = folder / FILE_NAME
        return cls.read(path) if path.exists() else None

    @classmethod
    def read(cls, path: Path) -> "Enrolment":
        try:
            text = read_within(path, MAX_BYTES, "an enrolment").decode("ascii")
            header = tomllib.loads(text.partition("-----BEGIN")[0][:MAX_HEADER])
            if header["format"] != FORMAT:
                raise HaulcamError(f"{path}: format {header['format']} needs a newer haulcam")
            _, _, authority = text.split(CERTIFICATE)
            return cls(path, str(header["name"]), str(header["broker"]), CERTIFICATE + authority)
        except (KeyError, ValueError, RecursionError) as error:
            raise HaulcamError(f"{path}: not a file from `haulcam fleet enrol`") from error


def compose(name: str, broker: str, key: bytes, certificate: bytes, authority: bytes) -> bytes:
    """The file's content. Readers of PEM skip the lines before the key."""
    header = f'format = {FORMAT}\nname = "{name}"\nbroker = "{broker}"\n'
    return header.encode() + key + certificate + authority
