"""When to give the one radio to a harbour's network.

A file in the runtime folder asks for a visit, and systemd/haulcam-roam makes it, as root. Removing
the file calls the radio back.
"""

from math import inf
from pathlib import Path
from typing import NamedTuple

WANTED = "roam.wanted"
AWAY = Path("/run/haulcam-roam")
"""Exists for as long as the radio may be on another network."""
AFTER_START_S = 300
"""Someone who has just switched on expects to find the hotspot."""
UNWATCHED_S = 180
RETRY_S, HEARTBEAT_S = 600, 6 * 3600
STALLED_S = 120
"""Time to join, and for the sender's longest wait between attempts, with no progress."""


class Moment(NamedTuple):
    time_s: float
    busy: bool
    """A haul is under way, or an animal is in view."""
    watched_s: float
    news: bool
    acknowledged: int


class Roaming:
    def __init__(self, runtime_folder: Path, start_s: float) -> None:
        self._flag = runtime_folder / WANTED
        self._flag.unlink(missing_ok=True)
        self._start_s = start_s
        self._left_s = self._progress_s = -inf
        self._had_news = False
        self._acknowledged = 0

    def step(self, now: Moment) -> None:
        if now.acknowledged != self._acknowledged:
            self._acknowledged, self._progress_s = now.acknowledged, now.time_s
        if self._flag.exists():
            sent = self._had_news and not now.news
            if now.busy or sent or now.time_s - self._progress_s > STALLED_S:
                self._flag.unlink(missing_ok=True)
        elif self._is_due(now):
            self._left_s = self._progress_s = now.time_s
            self._had_news = now.news
            self._flag.touch()

    def _is_due(self, now: Moment) -> bool:
        settled = now.time_s - self._start_s >= AFTER_START_S
        idle = not now.busy and now.time_s - now.watched_s >= UNWATCHED_S
        # While a modem is taking the records, there is no need.
        since_s = now.time_s - max(self._left_s, self._progress_s)
        return settled and idle and since_s >= (RETRY_S if now.news else HEARTBEAT_S)
