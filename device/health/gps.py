"""Position and true time from gpsd."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from math import inf
from typing import Annotated, Literal

import msgspec

from haulcam.clock import Stamp, system_clock

WATCH = b'?WATCH={"enable":true,"json":true};\n'
TIMEOUT_S, RETRY_S = 10.0, 5.0
MAX_LINE_BYTES = 16384
FRESH_S = 120.0
"""A position older than this is no longer the boat's."""
EARLIEST, LATEST = datetime(2026, 1, 1, tzinfo=UTC), datetime(2080, 1, 1, tzinfo=UTC)
"""An old receiver's week number wraps round, and it reports a date 19.6 years ago."""
AGREEING, TOLERANCE_MS = 3, 2000


class _Report(msgspec.Struct):
    kind: str = msgspec.field(name="class")
    mode: int = 0
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    lat: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None


class Gps:
    """Its `clock` is the system's until several fixes in a row agree on the time."""

    def __init__(self) -> None:
        self._link: Literal["off", "no gpsd", "no fix"] = "off"
        self._fix: tuple[float, tuple[float, float] | None] = (-inf, None)
        self._offset_ms: int | None = None
        self._offsets_ms: list[int] = []

    @property
    def position(self) -> tuple[float, float] | None:
        taken_s, position = self._fix
        return position if time.monotonic() - taken_s < FRESH_S else None

    @property
    def state(self) -> Literal["off", "no gpsd", "no fix", "fix"]:
        return "fix" if self.position else self._link

    def clock(self) -> Stamp:
        now = system_clock()
        if now.trusted or self._offset_ms is None:
            return now
        return Stamp(now.boot, now.monotonic_ms, now.monotonic_ms + self._offset_ms, True)

    @contextmanager
    def listening(self, address: str) -> Iterator[None]:
        """Follow the gpsd at HOST:PORT in the background; with no address, do nothing."""
        stop = threading.Event()
        self._link = "no gpsd" if address else "off"
        if address:
            threading.Thread(target=self._listen, args=(address, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def take(self, line: bytes) -> None:
        """Take one line from gpsd."""
        try:
            report = msgspec.json.decode(line, type=_Report)
        except ValueError:
            return
        if report.kind != "TPV" or report.mode < 2:  # with no fix, its time is only a guess
            return
        if report.lat is not None and report.lon is not None:
            self._fix = time.monotonic(), (report.lat, report.lon)
        if report.time and EARLIEST < report.time < LATEST:
            offset_ms = round(report.time.timestamp() * 1000) - system_clock().monotonic_ms
            self._offsets_ms = offsets = [*self._offsets_ms, offset_ms][-AGREEING:]
            agreed = len(offsets) == AGREEING and max(offsets) - min(offsets) < TOLERANCE_MS
            if agreed and (
                self._offset_ms is None or abs(offset_ms - self._offset_ms) > TOLERANCE_MS
            ):
                self._offset_ms = max(offsets)  # the report that was delayed least

    def _listen(self, address: str, stop: threading.Event) -> None:
        host, _, port = address.rpartition(":")
        while not stop.is_set():
            with (
                suppress(OSError, OverflowError, UnicodeError),
                socket.create_connection((host, int(port)), TIMEOUT_S) as connection,
                connection.makefile("rb") as lines,
            ):
                connection.sendall(WATCH)
                connection.settimeout(FRESH_S)  # with no receiver, gpsd says nothing
                self._link = "no fix"
                while not stop.is_set() and (line := lines.readline(MAX_LINE_BYTES)):
                    self.take(line)
            if not stop.is_set():
                self._link = "no gpsd"
            stop.wait(RETRY_S)
