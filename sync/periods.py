"""Cutting a unit's time into trips and hauls, as its records are written."""

import copy
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from haulcam.clock import Stamp
from haulcam.records import Animal, Body, ClockFix, Mark, Period, Watch
from haulcam.settings import Hauls

FORGOTTEN_TRIP_S = 48 * 3600


class Place(NamedTuple):
    """Where a record belongs. Each part may be empty."""

    trip: str
    haul: str
    area: str


class Periods(Struct):
    """The trip and haul under way. Every writer of a ledger shares one of these."""

    trip: str = ""
    haul: str = ""
    trip_by_hand: bool = False
    haul_by_hand: bool = False
    active: Stamp | None = None
    """The latest activity, which was in `active_in`."""
    active_in: Place = Place("", "", "")
    area: str = ""
    area_boot: str = ""

    def place(self, body: Body, now: Stamp, gaps: Hauls) -> Iterator[tuple[Body, Place]]:
        """The records to write for `body`: the ends of whatever it closes, then itself."""
        if isinstance(body, ClockFix) and self.active:
            self.active = self.active.fixed_by(now)
        yield from self._end_idle(now, gaps)
        if isinstance(body, Animal):
            yield body, self._activity(now)
        elif isinstance(body, Mark):
            yield from self._mark(body, now)
        elif isinstance(body, Watch) and not self.haul and self._covers_activity(body, now):
            yield body, self.active_in
        else:
            yield body, self._here(now)

    def under_way(self, now: Stamp, gaps: Hauls) -> Place:
        """The trip and haul that have not ended by `now`, whether or not that is written yet."""
        later = copy.copy(self)
        list(later._end_idle(now, gaps))
        return later._here(now)

    def _mark(self, mark: Mark, now: Stamp) -> Iterator[tuple[Body, Place]]:
        ending = mark.event == "end"
        yield from self._end("haul", now, by_hand=ending)
        if mark.period == "trip":
            yield from self._end("trip", now, by_hand=ending)
        if not ending:
            self.trip_by_hand |= mark.period == "trip"
            self.haul_by_hand = mark.period == "haul"
            yield Mark(mark.period, "start", True), self._activity(now, mark.period)

    def _end_idle(self, now: Stamp, gaps: Hauls) -> Iterator[tuple[Body, Place]]:
        if self.active is None:
            return
        idle_s = now.seconds_since(self.active)
        haul_gap_s, trip_gap_s = gaps.gap_minutes * 60, gaps.trip_gap_hours * 3600
        if idle_s is None:
            haul_over, trip_over = True, not self.trip_by_hand
        else:
            haul_over = abs(idle_s) > (trip_gap_s if self.haul_by_hand else haul_gap_s)
            trip_over = abs(idle_s) > max(trip_gap_s, self.trip_by_hand * FORGOTTEN_TRIP_S)
        if haul_over or trip_over:
            yield from self._end("haul", now)
        if trip_over:
            yield from self._end("trip", now)

    def _end(
        self, period: Period, now: Stamp, by_hand: bool = False
    ) -> Iterator[tuple[Body, Place]]:
        if not (self.haul if period == "haul" else self.trip):
            return
        here = self._here(now)
        if by_hand:
            self.active = now
        yield Mark(period, "end", by_hand), here
        self.haul, self.haul_by_hand = "", False
        if period == "trip":
            self.trip, self.trip_by_hand = "", False

    def _activity(self, now: Stamp, period: Period = "haul") -> Place:
        self.trip = self.trip or _new_id("t")
        if period == "haul":
            self.haul = self.haul or _new_id("h")
        self.active, self.active_in = now, self._here(now)
        return self.active_in

    def _covers_activity(self, watch: Watch, now: Stamp) -> bool:
        """Whether a stretch began within the haul that has ended."""
        idle_s = now.seconds_since(self.active) if self.active else None
        return idle_s is not None and idle_s < watch.observed_s + watch.blind_s

    def _here(self, now: Stamp) -> Place:
        return Place(self.trip, self.haul, self.area if self.area_boot == now.boot else "")


def _new_id(letter: str) -> str:
    # Random, because a counter would repeat on a cloned card and the clock may be wrong.
    return letter + secrets.token_hex(6)
