"""What a unit writes down and sends to shore.

A record's body is kept as plain fields, so that a kind or a field which this version does not know
is still stored and passed on. To add one, add an optional field or a member of `Body`.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from haulcam.clock import Stamp
from haulcam.errors import HaulcamError
from haulcam.stages import UNKNOWN

MAX_BODY_BYTES = 3000
MAX_TEXT = 400
MAX_POTS = 9999
MAX_LENGTH_MM = 4000
SEX = "sex"
UNCALIBRATED = "no calibration"
BYCATCH = "bycatch"
"""The code of the alerts that the rules in the settings raise."""
NET_DAMAGE = "net-damage"
"""The code of the alert that goes with each finding."""
MAX_CORNERS = 32

Fate = Literal["kept", "returned", "unknown"]
Period = Literal["haul", "trip"]
Fields = dict[str, Any]
Name = Annotated[str, Meta(max_length=200, pattern=r"\A[^\x00]*\Z")]
StreamId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
Number = Annotated[int, Meta(ge=1, lt=2**31)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Word = Annotated[str, Meta(max_length=64)]


class Traits(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a model's second stages found out about one animal."""

    lengths_mm: dict[Word, Annotated[float, Meta(gt=0, le=MAX_LENGTH_MM)]] = {}
    area_mm2: Annotated[int, Meta(ge=0, le=MAX_LENGTH_MM**2)] | None = None
    attributes: dict[Word, Word] = {}
    not_measured: Word = ""
    """Why a length that the model can give is missing, such as "covered"."""
    landing: Word = ""
    """Advice by the landing sizes of the time: "undersized", "oversized", "check" or "within"."""

    @property
    def sex(self) -> str:
        return self.attributes.get(SEX, UNKNOWN)


def traits_as(species: str, seen_as: str, traits: Traits | None) -> Traits | None:
    """The traits that stand after a correction. A model of one species cannot measure another."""
    return Traits(not_measured="species corrected") if traits and species != seen_as else traits


class _Body(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower, gc=False):
    """The kind of a body is its class's name in lower case."""


class Animal(_Body, frozen=True):
    """One animal, counted once."""

    species: Name
    score: Annotated[float, Meta(ge=0, le=1)]
    fate: Fate = "unknown"
    model: Name = ""
    """The model that saw it; empty for an animal added by hand."""
    duration_s: Seconds = 0.0
    """How long it was in view."""
    traits: Traits | None = None


class Watch(_Body, frozen=True):
    """A stretch of camera time that has just ended."""

    observed_s: Seconds
    blind_s: Seconds = 0.0
    reason: Name = ""
    """Why the camera was blind, such as "dark" or "obscured"."""


class Alert(_Body, frozen=True):
    """Something that a person should hear of at once."""

    code: Name
    text: str

    def __post_init__(self) -> None:
        # The text often quotes an error, and reporting a fault must not be one.
        text = self.text[:MAX_TEXT].replace("\0", " ").encode(errors="replace").decode()
        msgspec.structs.force_setattr(self, "text", text)


class Finding(_Body, frozen=True):
    """One hole in a net. It is no part of any catch."""

    name: Name
    """The model's class."""
    score: Share
    outline: Annotated[list[tuple[Share, Share]], Meta(max_length=MAX_CORNERS)]
    """Corners as fractions of the frame's width and height."""
    meshes: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    """Its area, in meshes of the netting round it; None where no regular mesh showed."""
    cut_off: bool = False
    """It was never wholly in view, so it may be larger."""
    model: Name = ""
    video_s: Seconds = 0.0
    """When it was pictured, from the start of the video or the camera's run."""

    @property
    def size(self) -> str:
        if self.meshes is None:
            return "size not known"
        meshes = max(1, round(self.meshes))
        return f"{'at least' if self.cut_off else 'about'} {meshes:,} mesh{'es' * (meshes > 1)}"

    @property
    def alert(self) -> Alert:
        return Alert(NET_DAMAGE, f"A hole in the net: {self.size}.")


class Correction(_Body, frozen=True):
    """What the animal at (`stream`, `number`) really was. The highest revision stands."""

    stream: StreamId
    number: Number
    revision: Number
    species: Name
    fate: Fate
    struck: bool = False
    double: bool = False
    """It is struck because it was counted twice, not because it is no animal."""


class Effort(_Body, frozen=True):
    """How many pots the record's haul had; 0 if that is not known. The highest revision stands."""

    pots: Annotated[int, Meta(ge=0, le=MAX_POTS)]
    revision: Number


class Mark(_Body, frozen=True):
    """The start or the end of a haul or a trip."""

    period: Period
    event: Literal["start", "end"]
    by_hand: bool = False


class ClockFix(_Body, frozen=True):
    """The true time has become known. Its stamp dates every untrusted stamp of the same boot."""


Body = Animal | Watch | Alert | Finding | Correction | Effort | Mark | ClockFix


class Record(Struct, frozen=True, array_like=True, gc=False):
    """A body with its identity, time and place. (`stream`, `number`) names it for ever."""

    stream: str
    number: int
    stamp: Stamp
    trip: str
    haul: str
    area: str
    """Never finer than the skipper agreed to share. Like `trip` and `haul`, it may be empty."""
    fields: Fields

    @property
    def id(self) -> str:
        return f"{self.stream}-{self.number}"

    @property
    def kind(self) -> str:
        kind = self.fields.get("kind")
        return kind if isinstance(kind, str) else ""

    @property
    def body(self) -> Body | None:
        """The typed body, or None where this version cannot read it."""
        try:
            body: Body = msgspec.convert(self.fields, Body)
        except msgspec.ValidationError:
            return None
        return body


def bodies_of(records: list[Record]) -> list[Body | None]:
    """`Record.body` for many records, several times faster."""
    try:
        return list(msgspec.convert([record.fields for record in records], list[Body]))
    except msgspec.ValidationError:
        return [record.body for record in records]


def fields_of(body: Body) -> Fields:
    """A checked body as plain values. Digits past the third decimal are noise paid by the byte."""
    fields = {
        name: round(float(value), 3) if isinstance(value, float) else value
        for name, value in msgspec.to_builtins(body, enc_hook=lambda scalar: scalar.item()).items()
    }
    try:
        msgspec.convert(fields, Body)
    except msgspec.ValidationError as error:
        raise HaulcamError(f"cannot record this {fields['kind']}: {error}") from error
    if len(msgspec.json.encode(fields)) > MAX_BODY_BYTES:
        raise HaulcamError(f"cannot record this {fields['kind']}: over {MAX_BODY_BYTES} bytes")
    return fields
