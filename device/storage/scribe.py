"""The counter's way into the ledger. When the disk refuses a write, counting goes on."""

import logging
import os
import shutil
import time
from collections import deque
from contextlib import suppress
from typing import Self

import msgspec
from msgspec import Struct

from device.bycatch import Bycatch
from haulcam.clock import Clock, Stamp
from haulcam.errors import HaulcamError
from haulcam.live import share
from haulcam.records import Animal, Body, Finding
from haulcam.settings import Settings
from haulcam.unit import Unit
from sync.database import LedgerError
from sync.held import Held
from sync.ledger import Ledger

RESERVE, RESERVE_BYTES = "reserve", 8 * 2**20
UNWRITTEN = "unwritten.json"
MAX_WAITING = 50_000
RETRY_S = 5.0

log = logging.getLogger(__name__)


class _Hold(Struct, tag=True):
    key: str
    animal: Animal
    picture: str | None
    note: bytes


class _Settle(Struct, tag=True):
    key: str
    animal: Animal | None
    picture: str | None


class _Append(Struct, tag=True):
    bodies: tuple[Body, ...]


class _Report(Struct, tag=True):
    finding: Finding
    picture: str | None


_Deed = _Hold | _Settle | _Append | _Report


class _Write(Struct):
    deed: _Deed
    stamp: Stamp
    position: tuple[float, float] | None


class Scribe:
    """Writes at once if it can. If not, it gives up a reserve of disk, then waits in memory."""

    def __init__(self, unit: Unit, settings: Settings, clock: Clock) -> None:
        self.settings = settings
        self.position: tuple[float, float] | None = None
        """Where the boat is. The ledger learns the area with the next record, not before."""
        self.writes = 0
        self.lost = 0
        self.fault = ""
        self._unit, self._clock = unit, clock
        self._stamp: Stamp | None = None
        self._located: tuple[object, ...] | None = None
        self._ledger: Ledger | None = None
        self._bycatch: Bycatch | None = None
        self._reviewed: tuple[object, ...] = ()
        self._retry_s = self._review_s = 0.0
        self._waiting: deque[_Write] = deque()

    def __enter__(self) -> Self:
        with suppress(FileNotFoundError, ValueError):
            left = self._unit.runtime_folder / UNWRITTEN
            self._waiting += msgspec.json.decode(left.read_bytes(), type=list[_Write])
            left.unlink()
        self._set_reserve_aside()
        self.retry()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._retry_s = self._review_s = 0.0
        self.retry()
        if self._ledger:
            self._ledger.close()
        if self._waiting:  # the next start writes them, unless the power goes first
            share(self._unit.runtime_folder / UNWRITTEN, msgspec.json.encode(list(self._waiting)))
            if kind is None:
                raise HaulcamError(
                    f"{self.fault}; the latest counts wait in memory: make room on the disk "
                    "and run again before switching off"
                )

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def held(self) -> list[Held]:
        """What an earlier run left. If that cannot be read now, a later start settles it."""
        settled = {write.deed.key for write in self._waiting if isinstance(write.deed, _Settle)}
        with suppress(LedgerError, OSError):
            return [held for held in self._open().held() if held.key not in settled]
        return []

    def hold(self, key: str, animal: Animal, picture: str | None = None, note: bytes = b"") -> None:
        if not self._waiting:  # a hold is for a power cut, which memory does not survive
            self._write(_Hold(key, animal, picture, note))

    def settle(self, key: str, animal: Animal | None, picture: str | None = None) -> None:
        self._write(_Settle(key, animal, picture))

    def append(self, *bodies: Body) -> None:
        self._write(_Append(bodies))

    def report(self, finding: Finding, picture: str | None) -> None:
        self._write(_Report(finding, picture))

    def retry(self) -> None:
        """Write whatever is waiting, unless that failed a moment ago."""
        if (began_s := time.monotonic()) < self._retry_s:
            return
        while self._waiting or not self._ledger:
            try:
                ledger = self._open()
                if self._waiting:
                    self._commit(ledger, self._waiting[0])
                    self._waiting.popleft()
                    self.writes += 1
            except (LedgerError, OSError) as error:
                if self._give_up_reserve():
                    continue
                if not self.fault:
                    log.warning("Cannot write to the ledger, so counts wait in memory: %s", error)
                # A salvage that fails can take long, and counting must have most of the time.
                wait_s = max(RETRY_S, 20 * (time.monotonic() - began_s))
                self.fault, self._retry_s = str(error), time.monotonic() + wait_s
                return
        self.fault = ""
        self._review_bycatch()

    def _review_bycatch(self) -> None:
        """Done here, so that an alert goes to shore whether or not anyone has the page open."""
        news = self.writes, self.settings.alerts
        if news == self._reviewed or time.monotonic() < self._review_s:
            return
        self._bycatch, began_s = self._bycatch or Bycatch(self._open()), time.thread_time()
        with suppress(LedgerError, OSError):  # the next retry comes back to it
            self._bycatch.review(self.settings.alerts)
            self._reviewed = news
        # In a full trawl, a window holds thousands of animals: spend 1% of the time on it.
        self._review_s = time.monotonic() + min(100 * (time.thread_time() - began_s), 1)

    def _write(self, deed: _Deed) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(_Write(deed, self._clock(), self.position))
        else:
            self.lost += 1
        self.retry()

    def _open(self) -> Ledger:
        if not self._ledger:
            self._ledger = Ledger.open_or_salvage(
                self._unit.ledger_path, lambda: self._stamp or self._clock(), self.settings.hauls
            )
        return self._ledger

    def _commit(self, ledger: Ledger, write: _Write) -> None:
        self._stamp = write.stamp  # a record that waited keeps the time at which it happened
        try:
            place = write.position, self.settings.position.share
            if (*place, ledger.database.generation) != self._located:
                ledger.locate(*place)
                self._located = *place, ledger.database.generation
            match write.deed:
                case _Hold(key, animal, picture, note):
                    ledger.hold(key, animal, picture, note)
                case _Settle(key, animal, picture):
                    ledger.settle(key, animal, picture)
                case _Append(bodies):
                    ledger.append(*bodies)
                case _Report(finding, picture):
                    ledger.report(finding, picture)
        except LedgerError:
            raise
        except HaulcamError as error:  # a record that is refused must not block those behind it
            log.warning("Lost a record: %s", error)
        finally:
            self._stamp = None

    def _set_reserve_aside(self) -> None:
        path = self._unit.folder / RESERVE
        size = path.stat().st_size if path.exists() else 0
        if size < RESERVE_BYTES and shutil.disk_usage(path.parent).free > 3 * RESERVE_BYTES:
            with suppress(OSError), path.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)  # allots, and writes nothing

    def _give_up_reserve(self) -> bool:
        try:
            (self._unit.folder / RESERVE).unlink()
        except OSError:
            return False
        return True
