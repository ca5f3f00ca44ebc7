"""What the counter tells the unit's other processes, through the runtime folder."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from haulcam.clock import Stamp, system_clock
from haulcam.errors import HaulcamError
from haulcam.records import Traits
from haulcam.unit import Unit

LIVE = "live.json"
PREVIEW = "preview.jpg"
PREVIEW_WANTED = "preview.wanted"
PREVIEW_LEASE_S = 3.0
STILL, STILL_WANTED = "still.jpg", "still.wanted"
STILL_WAIT_S = 4.0
STALE_S = 20.0
"""A counter writes at least every two seconds; this allows for a restart."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""


class Fault(Struct, frozen=True):
    code: str
    text: str
    """What is wrong and what to do, in words for the fisher."""


class Health(Struct, frozen=True):
    """None stands for a reading that this unit cannot take."""

    counting: bool = False
    faults: list[Fault] = []
    model: str = ""
    on_probation: bool = False
    processor: Literal["cpu", "coral"] = "cpu"
    processor_reason: str = ""
    fps: float = 0.0
    dropped_frames: int = 0
    """Since the counter started."""
    temperature_c: float | None = None
    undervoltage: bool | None = None
    disk_free_mb: int | None = None
    gps: Literal["off", "no gpsd", "no fix", "fix"] = "off"


class InView(Struct, frozen=True):
    species: str
    score: float
    box: Box
    confirmed: bool
    traits: Traits | None = None


class Live(Struct, frozen=True):
    stamp: Stamp
    """When it was written, by the counter's clock, which follows the GPS."""
    health: Health
    classes: list[str] = []
    in_view: list[InView] = []
    writes: int = 0
    """Changes whenever the counter has written to the ledger."""
    surveying: bool = False
    """Whether it looks for holes in a net. Its classes are then no species."""
    format: int = 1

    def now(self) -> Stamp:
        """The present by the counter's clock."""
        return self.stamp.earlier_by(-system_clock().lead_ms(self.stamp) / 1000)


NOT_COUNTING = Fault("not-counting", "The counter is not running. Switch the unit off and on.")


def read_live(unit: Unit) -> Live:
    """The counter's latest word. If it has stopped or gone silent, the health says so."""
    now = system_clock()
    try:
        live = msgspec.json.decode((unit.runtime_folder / LIVE).read_bytes(), type=Live)
    except (OSError, ValueError):
        live = None
    if live is None or live.stamp.boot != now.boot:
        return Live(now, Health(faults=[NOT_COUNTING]))
    if now.lead_ms(live.stamp) > STALE_S * 1000:
        faults = live.health.faults if not live.health.counting else []
        health = replace(live.health, counting=False, fps=0.0, faults=faults or [NOT_COUNTING])
        return replace(live, health=health, in_view=[])
    return live


def ask_for_preview(unit: Unit) -> bytes | None:
    """The latest picture as JPEG, if there is one yet. Pictures stop when the asking does."""
    try:
        share(unit.runtime_folder / PREVIEW_WANTED, str(time.monotonic()).encode())
        return (unit.runtime_folder / PREVIEW).read_bytes()
    except FileNotFoundError:
        return None


def ask_for_still(unit: Unit) -> bytes:
    """The next picture as JPEG, at the camera's full size and in high quality."""
    path, asked_s = unit.runtime_folder / STILL, time.monotonic()
    with suppress(FileNotFoundError):  # there is no folder while no counter runs
        path.unlink(missing_ok=True)
        share(unit.runtime_folder / STILL_WANTED, b"")
        while time.monotonic() - asked_s < STILL_WAIT_S:
            time.sleep(0.05)
            with suppress(FileNotFoundError):
                return path.read_bytes()
    raise HaulcamError("the camera gives no picture just now")


def preview_is_wanted(unit: Unit) -> bool:
    try:
        asked_s = float((unit.runtime_folder / PREVIEW_WANTED).read_bytes())
    except (OSError, ValueError):
        return False
    return 0 <= time.monotonic() - asked_s < PREVIEW_LEASE_S


def share(path: Path, content: bytes) -> None:
    """Replace a file of the runtime folder in one step. It need not outlive the power."""
    draft = path.with_name(f".{path.name}.{time.monotonic_ns()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
