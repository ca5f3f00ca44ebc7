"""A daily allowance of bytes, kept across restarts and under a wrong clock."""

import sys

from msgspec import Struct

from haulcam.clock import Clock
from sync.database import Database, read_state, write_state

DAY_MS = 86_400_000
BACKLOG_SHARE = 0.8
"""The rest is kept for alerts, summaries and health."""


class _Day(Struct):
    number: int = 0
    spent_bytes: int = 0
    running_ms: int = 0


class Budget:
    def __init__(self, database: Database, clock: Clock, daily_bytes: int | None) -> None:
        self.daily_bytes = daily_bytes
        self._database = database
        self._clock = clock
        self._seen = clock()
        with database.transaction() as connection:
            self._day = read_state(connection, "budget", _Day())

    def room_bytes(self, backlog: bool) -> int:
        if self.daily_bytes is None:
            return sys.maxsize
        self._advance()
        return int(self.daily_bytes * (BACKLOG_SHARE if backlog else 1)) - self._day.spent_bytes

    def spend(self, size: int) -> None:
        if self.daily_bytes is not None and size:
            self._advance()
            self._day.spent_bytes += size
            with self._database.transaction(write=True) as connection:
                write_state(connection, "budget", self._day)

    def _advance(self) -> None:
        """A day ends at midnight UTC, or after 24 hours of running if the date never moves."""
        now = self._clock()
        if now.boot == self._seen.boot:
            self._day.running_ms += now.lead_ms(self._seen)
        self._seen = now
        today = now.wall_ms // DAY_MS
        if today > self._day.number or self._day.running_ms >= DAY_MS:
            self._day = _Day(today)
        self._day.number = today
