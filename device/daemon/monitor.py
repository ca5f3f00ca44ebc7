"""Turning readings into health, and new faults into alerts for shore."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Iterator
from math import inf

from device.daemon.counter import Counter
from device.daemon.memo import Memo
from device.daemon.publisher import Publisher
from device.frame import Frame
from device.health import sensors
from device.health.gps import Gps
from device.health.heat import Heat
from device.storage.quota import spare_bytes
from device.storage.scribe import Scribe
from haulcam.live import Fault, Health
from haulcam.records import Alert, ClockFix, Watch
from haulcam.settings import Settings
from haulcam.supervisor import Supervisor
from haulcam.unit import Unit

CHECK_EVERY_S = 1.5
"""The undervoltage flag stays up for only two seconds."""
WINDOW_CHECKS = 20
OVERLOADED, LEAST_DROPPED = 0.1, 30
"""The share of frames dropped, and their number, that make a fault."""
BLIND_S = 30.0
MEMORY_S = 300.0
"""How long a passing fault is shown."""
ALERT_AGAIN_S = 6 * 3600
LONGEST_BLIND_RECORD_S = 3600.0
NOT_FOR_SHORE = {"dark"}

log = logging.getLogger(__name__)


class Monitor:
    """Call `tick` after each frame, and several times a second when there is none."""

    def __init__(
        self,
        unit: Unit,
        scribe: Scribe,
        memo: Memo,
        gps: Gps,
        publisher: Publisher,
        supervisor: Supervisor,
    ) -> None:
        self.heat = Heat()
        self.clock = gps.clock
        self.frames = 0
        self.on_a_boat = False
        """False for a recording, to which this machine's place and temperature are nothing."""
        self.settings_fault = ""
        self._unit, self._scribe, self._memo, self._gps = unit, scribe, memo, gps
        self._publisher, self._supervisor = publisher, supervisor
        self._health = Health()
        self._camera_fault = ""
        self._dropped = 0
        self._history = deque([(time.monotonic(), 0, 0)], maxlen=WINDOW_CHECKS)
        self._heard_s = time.monotonic()
        self._frame_s, self._blind_from_s = 0.0, inf
        self._checked_s = self._sagged_s = -inf

    def take_settings(self, settings: Settings) -> None:
        self._scribe.settings, self.settings_fault = settings, ""

    def camera_gave(self, dropped: int) -> None:
        """Note a frame, and how many have been dropped so far."""
        self._heard_s, self._dropped = time.monotonic(), dropped
        if self._memo.notes.blind_since_s is not None:
            log.info("The camera is back.")
            self._camera_fault, self._checked_s = "", -inf
            self._record_blindness(None)

    def camera_lost(self, cause: str, quietly: bool = False) -> None:
        if not quietly:
            log.warning("Not counting: %s", cause)
        self._camera_fault, self._checked_s = cause, -inf
        if self._memo.notes.blind_since_s is None:
            self._memo.notes.blind_since_s = self._heard_s
            self._memo.save()

    def tick(self, counter: Counter, frame: Frame | None) -> None:
        if frame:
            self._frame_s = frame.time_s
        if time.monotonic() - self._checked_s >= CHECK_EVERY_S:
            self.check(counter)
        self._publisher.offer(self._health, self._scribe.writes, counter.pipeline, frame)

    def check(self, counter: Counter) -> None:
        self._checked_s = now_s = time.monotonic()
        self._scribe.position = self._gps.position
        self._scribe.retry()
        if self.on_a_boat and not self._memo.notes.clock_fixed and self.clock().trusted:
            self._scribe.append(ClockFix())
            self._memo.notes.clock_fixed = True
            self._memo.save()
        if now_s - (self._memo.notes.blind_since_s or now_s) > LONGEST_BLIND_RECORD_S:
            self._record_blindness(now_s)
        temperature_c = sensors.temperature_c() if self.on_a_boat else None
        undervoltage = sensors.undervoltage() if self.on_a_boat else None
        self.heat.update(temperature_c)
        if undervoltage:
            self._sagged_s = now_s
        then_s, frames_then, dropped_then = self._history[0]
        self._history.append((now_s, self.frames, self._dropped))
        frames, dropped = self.frames - frames_then, self._dropped - dropped_then
        faults = [*self._view_faults(counter, frames, dropped), *self._unit_faults(counter)]
        self._report(faults)
        self._health = Health(
            counting=self.frames > 0 and not self._camera_fault,
            faults=faults,
            model=counter.model_id,
            on_probation=counter.on_probation,
            processor=counter.processor.kind,
            processor_reason=counter.processor.reason,
            fps=round(frames / max(now_s - then_s, CHECK_EVERY_S), 1),
            dropped_frames=self._dropped,
            temperature_c=temperature_c,
            undervoltage=undervoltage,
            disk_free_mb=shutil.disk_usage(self._unit.folder).free >> 20,
            gps=self._gps.state,
        )
        self._supervisor.status(faults[0].text if faults else f"Counting with {counter.model_id}")

    def _view_faults(self, counter: Counter, frames: int, dropped: int) -> Iterator[Fault]:
        if self._camera_fault:
            self._blind_from_s = inf
            yield Fault("camera", f"Check the camera and its cable: {self._camera_fault}.")
            return
        visibility = getattr(counter.pipeline, "visibility", None)  # there is none before a frame
        blindness = visibility.blindness if visibility and self.on_a_boat else None
        self._blind_from_s = min(self._blind_from_s, self._frame_s) if blindness else inf
        if self._frame_s - self._blind_from_s >= BLIND_S:
            yield (
                Fault("dark", "It is too dark to count. Put a light on.")
                if blindness == "dark"
                else Fault("window", "Wipe the window: it is fogged or blocked.")
            )
        if dropped >= max(LEAST_DROPPED, OVERLOADED * (frames + dropped)):
            yield Fault(
                "overloaded",
                "The unit cannot keep up and is dropping frames, so it may miss animals. "
                "It needs a lower frame rate or a smaller model.",
            )

    def _unit_faults(self, counter: Counter) -> Iterator[Fault]:
        if self._scribe.fault:
            lost = f" {self._scribe.lost} records are lost." if self._scribe.lost else ""
            text = "Counts cannot be saved, and will be lost if the power goes."
            yield Fault("ledger", f"{text}{lost} The SD card is full or worn out.")
        if spare_bytes(self._unit.folder) < 0:
            yield Fault("disk-full", "The SD card is full. Counting goes on, without pictures.")
        if self._checked_s - self._sagged_s < MEMORY_S:
            yield Fault("undervoltage", "The power is too weak. Check the battery and the cable.")
        if self.heat.slowed:
            yield Fault("hot", "The unit is hot and has slowed down. Shade it.")
        if (measurer := counter.pipeline.measurer) and measurer.mismatch:
            yield Fault(
                "calibration", f"Nothing is measured: {measurer.mismatch}. Calibrate again."
            )
        if measurer and measurer.fault:
            yield Fault("measuring", f"Counting goes on, but measuring fails: {measurer.fault}.")
        if counter.processor.coral_failed:
            yield Fault("coral", f"Counting on the CPU, because {counter.processor.reason}.")
        if self._checked_s - (self._memo.notes.crashed_s or -inf) < MEMORY_S:
            yield Fault(
                "crashed", "The counter crashed and has restarted. It may have missed animals."
            )
        if self.settings_fault:
            yield Fault("settings", f"The new settings are not in use: {self.settings_fault}")

    def _report(self, faults: list[Fault]) -> None:
        """Log each fault as it begins. Shore hears of it at most a few times a day."""
        notes, known = self._memo.notes, {fault.code for fault in self._health.faults}
        for fault in faults:
            if fault.code not in known and fault.code not in ("camera", "coral", "ledger"):
                log.warning(fault.text)  # those three are logged where they happen
            overdue = self._checked_s - notes.alerted_s.get(fault.code, -inf) > ALERT_AGAIN_S
            if overdue and fault.code not in NOT_FOR_SHORE:
                self._scribe.append(Alert(fault.code, fault.text))
                notes.alerted_s[fault.code] = self._checked_s
                self._memo.save()

    def _record_blindness(self, again_from_s: float | None) -> None:
        since_s, self._memo.notes.blind_since_s = self._memo.notes.blind_since_s, again_from_s
        self._scribe.append(Watch(0.0, time.monotonic() - (since_s or 0), "camera"))
        self._memo.save()
