"""What the counter remembers across its own restarts, and forgets when the power goes."""

import faulthandler
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from haulcam.clock import system_clock
from haulcam.live import share

MEMO, CRASH = "memo.json", "crash.txt"
MODEL_CODE = str(Path(__file__).with_name("processor.py"))
"""Every load and run of a model passes through this file."""
MEASURING_CODE = str(Path(__file__).parents[1] / "measuring")

log = logging.getLogger(__name__)


class Notes(msgspec.Struct):
    boot: str
    running: tuple[str, Literal["cpu", "coral"]] | None = None
    """The model and processor in use."""
    coral_aborts: int = 0
    model_crashes: dict[str, int] = {}
    measuring_crashed: bool = False
    crashed_s: float | None = None
    """When a crash was last found that was not the Coral's."""
    alerted_s: dict[str, float] = {}
    """When each fault was last reported to shore, on the monotonic clock."""
    blind_since_s: float | None = None
    clock_fixed: bool = False
    format: int = 1


class Memo:
    """A power cut or a kill leaves no traceback, so neither is ever blamed on the model."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.notes = Notes(system_clock().boot)
        with suppress(OSError, ValueError):
            earlier = msgspec.json.decode((folder / MEMO).read_bytes(), type=Notes)
            if earlier.boot == self.notes.boot:
                self.notes = earlier
                self._lay_blame((folder / CRASH).read_text(errors="replace"))

    def save(self) -> None:
        with suppress(OSError):
            share(self._folder / MEMO, msgspec.json.encode(self.notes))

    @contextmanager
    def catching_crashes(self) -> Iterator[None]:
        """Have an abort, a segmentation fault or systemd's watchdog leave a traceback."""
        with (self._folder / CRASH).open("w") as file:
            self.save()
            faulthandler.enable(file)
            try:
                yield
            finally:
                faulthandler.disable()

    def _lay_blame(self, traceback: str) -> None:
        if not traceback or not self.notes.running:
            return
        log.warning("The counter crashed last time:\n%s", traceback.strip())
        model, processor = self.notes.running
        _, in_python, rest = traceback.partition("Current thread")
        in_model, in_measuring = (
            path.encode("ascii", "backslashreplace").decode() in rest.split("\n\n")[0]
            for path in (MODEL_CODE, MEASURING_CODE)
        )
        self.notes.measuring_crashed |= in_measuring
        # libedgetpu also aborts from threads of its own, which have no Python stack.
        if processor == "coral" and (in_model or not in_python):
            self.notes.coral_aborts += 1
            return
        self.notes.crashed_s = time.monotonic()
        if in_model:
            self.notes.model_crashes[model] = self.notes.model_crashes.get(model, 0) + 1
