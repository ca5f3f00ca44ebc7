"""A unit's `settings.toml`. Every key is optional; docs/settings.md describes each."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from haulcam.areas import Sharing
from haulcam.bundle import DEFAULT_MODEL, NET_MODEL
from haulcam.errors import HaulcamError
from haulcam.profiles import ProfileName
from haulcam.toml import read_toml

FORMAT = 1
CALIBRATION_FORMAT = 1

Share = Annotated[float, Meta(ge=0, le=1)]
Polygon = Annotated[list[tuple[Share, Share]], Meta(min_length=3, max_length=200)]
"""Corners as fractions of the picture's width and height, from its top left."""
ColourGain = Annotated[float, Meta(gt=0, le=32)]
Side = Literal["top", "bottom", "left", "right"]
FiveNumbers = Annotated[
    list[Annotated[float, Meta(ge=-1e6, le=1e6)]], Meta(min_length=5, max_length=5)
]
Extent = Annotated[int, Meta(ge=16, le=20_000)]
Millimetres = Annotated[float, Meta(gt=0, le=4000)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings, in which a key that is not known is an error."""


class Counting(Section, frozen=True):
    """What is counted. Unset values come from the model's bundle."""

    profile: ProfileName | None = None
    min_score: Annotated[float, Meta(gt=0, lt=1)] | None = None
    gate: bool = True
    upstream: Side = "top"
    upstream_band: Annotated[float, Meta(ge=0, le=0.5)] = 0.2
    kept: Polygon | None = None
    returned: Polygon | None = None
    ignore: list[Polygon] = []


class Hauls(Section, frozen=True):
    """How long with no animal ends a haul, and a trip."""

    gap_minutes: Annotated[float, Meta(ge=1, le=1440)] = 20
    trip_gap_hours: Annotated[float, Meta(ge=1, le=240)] = 8


class Sync(Section, frozen=True):
    """Sending to shore."""

    broker: str = ""
    """Empty means the enrolment's broker, or without an enrolment one on this machine."""
    interval_s: Annotated[float, Meta(ge=0, le=86400)] = 60
    heartbeat_minutes: Annotated[float, Meta(ge=1, le=1440)] = 60
    daily_bytes: Annotated[int, Meta(ge=20_000)] | None = None


class Camera(Section, frozen=True):
    """The camera. Unset values are automatic; those after `fps` are for a Pi camera."""

    source: Annotated[str, Meta(pattern=r"\A(auto|pi|usb|/dev/\S+|\w+://\S+)\Z")] = "auto"
    width: Annotated[int, Meta(ge=160, le=1920, multiple_of=2)] = 1280
    height: Annotated[int, Meta(ge=120, le=1440, multiple_of=2)] = 720
    fps: Annotated[float, Meta(ge=2, le=120)] | None = None
    exposure_ms: Annotated[float, Meta(ge=0.01, le=500)] | None = None
    gain: Annotated[float, Meta(ge=1, le=64)] | None = None
    white_balance: tuple[ColourGain, ColourGain] | None = None
    """The gains of red and blue."""
    focus_m: Annotated[float, Meta(ge=0.02, le=1000)] | None = None


class Storage(Section, frozen=True):
    """Pictures and clips. Records are never removed."""

    quota_mb: Annotated[int, Meta(ge=0)] = 4000
    clips: bool = True
    pre_roll_s: Annotated[float, Meta(ge=0, le=5)] = 2


class Position(Section, frozen=True):
    gpsd: Annotated[str, Meta(pattern=r"\A([\w.-]+:\d{1,5})?\Z")] = "127.0.0.1:2947"
    """Empty for a unit with no GPS."""
    share: Sharing = "rectangle"


class Rule(Section, frozen=True):
    """A bycatch alert: too many of a species, or too large a share of the catch."""

    species: Annotated[str, Meta(min_length=1, max_length=80)]
    more_than: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    above_percent: Annotated[float, Meta(gt=0, lt=100)] | None = None
    minutes: Annotated[float, Meta(ge=1, le=120)] | None = None
    per: Literal["haul", "trip"] | None = None
    at_least: Annotated[int, Meta(ge=1)] = 10
    """A share of fewer animals than this says nothing."""

    def __post_init__(self) -> None:
        if (self.more_than is None) == (self.above_percent is None):
            raise ValueError("give either more_than or above_percent")
        if (self.minutes is None) == (self.per is None):
            raise ValueError("give either minutes or per")


class Calibration(Section, frozen=True):
    """What `haulcam calibrate` found. No key is optional, so a new one replaces the old whole."""

    format: int
    method: Literal["board", "ruler"]
    size: tuple[Extent, Extent]
    """Of the pictures for which it holds. At another size, a camera may see another view."""
    plane: FiveNumbers
    lens: FiveNumbers
    area: Polygon
    """Where in the picture it holds."""

    def __post_init__(self) -> None:
        if self.format != CALIBRATION_FORMAT:
            raise ValueError(f"format {self.format} needs a newer haulcam")


class Landing(Section, frozen=True):
    """The sizes between which a species may be landed."""

    species: Annotated[str, Meta(min_length=1, max_length=80)]
    measurement: Annotated[str, Meta(min_length=1, max_length=80)]
    sex: Literal["female", "male"] | None = None
    min_mm: Millimetres | None = None
    max_mm: Millimetres | None = None

    def __post_init__(self) -> None:
        if self.min_mm is None and self.max_mm is None:
            raise ValueError("give min_mm, max_mm or both")
        if self.min_mm and self.max_mm and self.min_mm >= self.max_mm:
            raise ValueError("min_mm must be less than max_mm")


class Deck(Section, frozen=True):
    wired: Annotated[str, Meta(pattern=r"\A((eth|en)\w{1,12})?\Z")] = ""
    """An Ethernet interface on which the fisher's page is also served."""
    roam: bool = True
    """Whether to leave the hotspot for a harbour's Wi-Fi, when idle, to send."""


class Settings(Section, frozen=True):
    format: int = FORMAT
    vessel: Annotated[str, Meta(max_length=80)] = ""
    model: str = DEFAULT_MODEL
    """A starter's name, or a bundle's path from the unit's folder."""
    counting: Counting = Counting()
    coral: bool = True
    camera: Camera = Camera()
    storage: Storage = Storage()
    position: Position = Position()
    hauls: Hauls = Hauls()
    sync: Sync = Sync()
    deck: Deck = Deck()
    alerts: Annotated[list[Rule], Meta(max_length=20)] = []
    calibration: Calibration | None = None
    landing: Annotated[list[Landing], Meta(max_length=100)] = []

    def __post_init__(self) -> None:
        if self.counting.profile == "net" and self.model == DEFAULT_MODEL:
            msgspec.structs.force_setattr(self, "model", NET_MODEL)


def read_settings(path: Path) -> Settings:
    """Read and check a settings file."""
    return check_settings(read_toml(path), str(path))


def check_settings(values: dict[str, Any], origin: str) -> Settings:
    """Turn parsed values into `Settings`; `origin` names where they came from in an error."""
    version = values.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise HaulcamError(f"{origin}: settings format {version} needs a newer haulcam")
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise HaulcamError(f"{origin}: {_explain(str(error))}") from error


def _explain(message: str) -> str:
    """Say one of msgspec's messages in terms of the file."""
    fault, _, where = message.partition(" - at `$.")
    where = where.rstrip("`")
    known = _keys(msgspec.inspect.type_info(Settings))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        key = f"{where}.{unknown[1]}".lstrip(".")
        table = key.partition(".")[0].partition("[")[0]
        # Several tables can have a key of one name: that of the same table is meant, or the first.
        names = sorted(known, key=lambda name: not name.startswith(f"{table}."))[::-1]
        by_leaf = {name.rpartition(".")[2]: name for name in names}
        close = difflib.get_close_matches(unknown[1].lower(), by_leaf, 1)
        return f"unknown setting {key!r}" + (
            f"; did you mean {by_leaf[close[0]]!r}?" if close else ""
        )
    setting = known.get(re.sub(r"\[\d+\]", "", where))
    kinds = getattr(setting, "types", [setting])
    if choices := [value for kind in kinds for value in getattr(kind, "values", ())]:
        return f"{where} must be one of {', '.join(map(str, choices))}"
    return f"{where}: {fault}" if where else fault


def _keys(kind: msgspec.inspect.Type, prefix: str = "") -> dict[str, msgspec.inspect.Type]:
    """The type of every setting, by its dotted name."""
    keys: dict[str, msgspec.inspect.Type] = {}
    for inner in filter(None, [*getattr(kind, "types", ()), getattr(kind, "item_type", None)]):
        keys |= _keys(inner, prefix)  # a table that is optional, or one of a list
    for field in getattr(kind, "fields", ()):
        keys[prefix + field.name] = field.type
        keys |= _keys(field.type, f"{prefix}{field.name}.")
    return keys
