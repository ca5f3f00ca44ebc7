"""What the sending service watches on its own unit: health, settings and the enrolment."""

import time
from contextlib import suppress
from typing import Any

import msgspec

from haulcam.clock import to_iso
from haulcam.errors import HaulcamError
from haulcam.live import read_live
from haulcam.supervisor import Supervisor
from haulcam.unit import Unit
from sync.enrolment import FILE_NAME
from sync.sender import Sender

LOOK_EVERY_S = 2.0
HEALTH_EVERY_S = 300.0
"""A fault that comes and goes must not spend the day's bytes."""


def health_fields(unit: Unit) -> dict[str, Any]:
    """The counter's health for the health message, with the time by its clock."""
    live = read_live(unit)
    now = live.now()
    clock = {"time": to_iso(now.wall_ms), "time_trusted": True} if now.trusted else {}
    return {**msgspec.to_builtins(live.health), **clock}


class Watcher:
    def __init__(self, unit: Unit, supervisor: Supervisor) -> None:
        self._unit, self._supervisor = unit, supervisor
        self._setup, self._state = self._read_setup(), self._read_state()
        self._looked_s = time.monotonic()
        self._due_s = 0.0

    def go_on(self, sender: Sender) -> bool:
        """Call at each turn of `sender`. False means that it must be made afresh."""
        self._supervisor.progress()
        if (now_s := time.monotonic()) - self._looked_s < LOOK_EVERY_S:
            return True
        self._looked_s = now_s
        if now_s >= self._due_s and (state := self._read_state()) != self._state:
            self._state, self._due_s = state, now_s + HEALTH_EVERY_S
            sender.tell_health()
        with suppress(HaulcamError, OSError):  # settings that do not read leave the old in force
            return self._read_setup() == self._setup
        return True

    def _read_setup(self) -> tuple[object, ...]:
        settings, path = self._unit.read_settings(), self._unit.folder / FILE_NAME
        return settings.vessel, settings.sync, path.read_bytes() if path.exists() else None

    def _read_state(self) -> tuple[object, ...]:
        health = read_live(self._unit).health
        return health.model, health.processor, {fault.code for fault in health.faults}
