"""Enrolling and revoking: the fleet's certificate authority, kept in the shore's folder."""

from pathlib import Path

import msgspec
from filelock import FileLock

from fleet import mosquitto
from fleet.certificates import Credentials
from haulcam.errors import HaulcamError
from haulcam.files import write_atomically
from sync import enrolment
from sync.broker import Broker

FORMAT = 1
PRIVATE = 0o600


class _Register(msgspec.Struct):
    format: int = FORMAT
    broker: str = ""
    hosts: list[str] = []
    """Every name that the broker has had, so that earlier enrolments go on working."""
    valid: dict[str, list[str]] = {}
    revoked: dict[str, list[str]] = {}
    """Both hold serial numbers, by name."""


class Authority:
    def __init__(self, shore: Path) -> None:
        self.shore = shore.resolve()
        self.broker_folder = self.shore / "mosquitto"
        self.configuration_path = self.broker_folder / "mosquitto.conf"
        self._key_path = self.shore / "authority.pem"
        self._register_path = self.shore / "enrolled.json"
        self._lock = FileLock(self.shore / "enrolled.lock")

    def enrol(self, name: str, url: str | None, out: Path) -> bool:
        """Write credentials for `name` to `out`. Returns whether Mosquitto's files changed."""
        self.shore.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock:
            return self._enrol(name, url, out)

    def revoke(self, name: str) -> None:
        """Withdraw every enrolment that `name` has had."""
        register = self._read_register()
        if name not in register.valid and name not in register.revoked:
            raise HaulcamError(f"{name!r} has not been enrolled in {self.shore}")
        with self._lock:
            register = self._read_register()
            register.revoked.setdefault(name, []).extend(register.valid.pop(name, []))
            self._save(self._read_key(), register)

    def _enrol(self, name: str, url: str | None, out: Path) -> bool:
        register = self._read_register()
        if not (url or register.broker):
            raise HaulcamError("say where the boats will find the broker: --broker mqtts://HOST")
        broker = Broker.parse(url or register.broker)
        if not broker.tls or broker.username is not None:
            raise HaulcamError("an enrolment's broker is written mqtts://HOST[:PORT]")
        moved = str(broker) != register.broker
        readmitted = name in _shut_out(register)
        self.broker_folder.mkdir(mode=0o700, exist_ok=True)
        if not register.broker and not self._key_path.exists():
            new = Credentials.new_authority()
            write_atomically(self._key_path, new.key_pem + new.certificate_pem, PRIVATE)
        authority = self._read_key()
        if moved:
            register.broker, register.hosts = str(broker), [*register.hosts, broker.host]
            self._set_up_broker(authority, register, broker)
        credentials = authority.issue(name)
        # Registered first: credentials that the register does not know could not be revoked.
        register.valid.setdefault(name, []).append(f"{credentials.certificate.serial_number:x}")
        self._save(authority, register)
        _write_enrolment(out, name, register.broker, credentials, authority)
        return moved or readmitted

    def _set_up_broker(self, authority: Credentials, register: _Register, broker: Broker) -> None:
        folder = self.broker_folder
        server = authority.issue("broker", [*register.hosts, "localhost", "127.0.0.1"])
        write_atomically(folder / "authority.crt", authority.certificate_pem)
        write_atomically(folder / "broker.crt", server.certificate_pem)
        write_atomically(folder / "broker.key", server.key_pem, PRIVATE)
        write_atomically(self.configuration_path, mosquitto.configuration(folder, broker).encode())
        receiver, path = authority.issue(mosquitto.RECEIVER), self.shore / enrolment.FILE_NAME
        _write_enrolment(path, mosquitto.RECEIVER, register.broker, receiver, authority)

    def _save(self, authority: Credentials, register: _Register) -> None:
        serials = [int(serial, 16) for serials in register.revoked.values() for serial in serials]
        rules = mosquitto.access_list(_shut_out(register))
        write_atomically(self._register_path, msgspec.json.format(msgspec.json.encode(register)))
        write_atomically(self.broker_folder / "revoked.crl", authority.revocation_list(serials))
        write_atomically(self.broker_folder / "acl", rules.encode(), PRIVATE)

    def _read_register(self) -> _Register:
        if not self._register_path.exists():
            return _Register()
        try:
            register = msgspec.json.decode(self._register_path.read_bytes(), type=_Register)
        except ValueError as error:
            raise HaulcamError(f"{self._register_path}: damaged ({error})") from error
        if register.format > FORMAT:
            raise HaulcamError(f"{self._register_path}: needs a newer haulcam")
        return register

    def _read_key(self) -> Credentials:
        try:
            return Credentials.from_pem(self._key_path.read_bytes())
        except ValueError as error:
            raise HaulcamError(f"{self._key_path}: damaged; restore it from a backup") from error


def _shut_out(register: _Register) -> list[str]:
    return [name for name in register.revoked if name not in register.valid]


def _write_enrolment(
    path: Path, name: str, broker: str, own: Credentials, authority: Credentials
) -> None:
    parts = (own.key_pem, own.certificate_pem, authority.certificate_pem)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, enrolment.compose(name, broker, *parts), PRIVATE)
