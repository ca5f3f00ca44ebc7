"""Examining each animal on its best few frames. Whatever goes wrong here, the count stands."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import msgspec

from device.calibration.plane import Plane
from device.examiner import Examiner, Int8Stage, StageNetwork
from device.frame import Frame
from device.measuring.hands import Hands
from device.measuring.looks import COVERED, UNSTEADY, Look, Looks, Poise, flaw_of
from device.measuring.sizing import LEAST_FRAMES, UNSURE, sizes_of
from device.readings import Reading
from device.track import Track
from haulcam.arrays import Pixels, Size
from haulcam.bundle import Bundle
from haulcam.landing import advise
from haulcam.records import MAX_BODY_BYTES, UNCALIBRATED, Traits
from haulcam.settings import Calibration, Landing, Settings
from haulcam.stages import UNKNOWN, Attribute, measurement_names

INTERRUPTED, BUSY, FAULT = "interrupted", "unit busy", "fault"
MOST_ANIMALS = 24
"""For which crops are kept at one time."""
ROUNDS, AGAIN_S = 2, 1.5
"""An animal of which the model is unsure is looked at again: a hand may have gone unnoticed."""
CPU_SHARE, CPU_BURST_S = 0.25, 0.5
"""Of the video's time. Beyond this a camera's queue would overflow, and animals pass uncounted."""

log = logging.getLogger(__name__)


@dataclass
class _Animal:
    looks: Looks = field(default_factory=Looks)
    poise: Poise = field(default_factory=Poise)
    early: tuple[str, Traits] | None = None
    """The species as which it was examined while it still lay there, and the result."""
    rounds: int = 0
    again_s: float = inf
    trouble: str = ""


class Measurer:
    """Call `begin`, then `watch` before and `consider` after the tracking of each frame."""

    def __init__(
        self,
        bundle: Bundle,
        calibration: Calibration | None = None,
        landing: Sequence[Landing] = (),
        networks: Sequence[StageNetwork] | None = None,
    ) -> None:
        """`networks`, one for each stage, stand in for the bundle's own."""
        self.landing = landing
        self.mismatch = ""
        """Why the calibration is not in use, if there is one."""
        self.fault = ""
        self._bundle, self._calibration = bundle, calibration
        self._classes, self._stages = bundle.manifest.classes, bundle.manifest.stages
        self._lengths = {name: measurement_names(self._stages, name) for name in self._classes}
        self._animals: dict[int, _Animal] = {}
        self._networks = networks
        self._plane: Plane | None = None
        self._examiners: tuple[Examiner, Examiner] | None = None
        """For clear frames, and for the spares, on which only attributes are read."""
        self._hands: Hands | None = None
        self._on_table = False
        self._credit_s, self._time_s = CPU_BURST_S, 0.0

    @classmethod
    def of(cls, bundle: Bundle, settings: Settings) -> "Measurer | None":
        """None for a model that has no second stages."""
        return (
            cls(bundle, settings.calibration, settings.landing) if bundle.manifest.stages else None
        )

    def give_up(self, reason: str) -> None:
        """Run no stage from now on."""
        self.fault, self._networks, self._examiners = reason, [], None

    def begin(self, size: Size, on_table: bool) -> None:
        """Start a stream of frames."""
        calibration, self._plane, self.mismatch = self._calibration, None, ""
        if calibration and calibration.size == size:
            self._plane = Plane(calibration)
        elif calibration:
            made, given = ("x".join(map(str, one)) for one in (calibration.size, size))
            self.mismatch = f"the calibration is for pictures of {made}, and these are {given}"
        self._animals, self._credit_s = {}, CPU_BURST_S
        self._hands, self._on_table = Hands(size) if on_table and self._plane else None, on_table
        with self._guard():
            if self._networks is None:
                files, self._networks = self._bundle.files, []
                self._networks = [Int8Stage(stage, files[stage.file]) for stage in self._stages]
            if self._networks:
                self._examiners = self._examiner(bool(self._plane)), self._examiner(False)

    def watch(self, frame: Frame, tracks: Sequence[Track]) -> None:
        earned_s = CPU_SHARE * max(frame.time_s - self._time_s, 0)
        self._credit_s, self._time_s = min(self._credit_s + earned_s, CPU_BURST_S), frame.time_s
        if self._hands:
            with self._guard():
                self._hands.learn(frame, [track.last for track in tracks])

    def consider(self, frame: Frame, detail: Pixels, tracks: Sequence[Track]) -> None:
        """Weigh a frame for each confirmed track, whether or not the detector has run on it."""
        if not self._examiners or not self._examiners[0].stages:
            return
        for track in tracks:
            if not track.confirmed or not self._examiners[0].applies(self._species(track)):
                continue
            if track.number not in self._animals:
                crowd = sum(not one.trouble for one in self._animals.values()) >= MOST_ANIMALS
                self._animals[track.number] = _Animal(trouble=BUSY if crowd else "")
            animal = self._animals[track.number]
            if not track.misses and not animal.trouble:
                with self._guard(animal):
                    self._look(animal, track, frame, detail, tracks)

    def so_far(self, track: Track) -> Traits | None:
        """What stands for an animal that is still in view, should the power go now."""
        animal, species = self._animals.get(track.number), self._species(track)
        if animal and animal.early and animal.early[0] == species:
            return animal.early[1]
        return self._nothing(species, INTERRUPTED)

    def conclude(self, track: Track, counted: bool) -> Traits | None:
        """End a track. None if the model has no stage for its species."""
        animal, species = self._animals.pop(track.number, None), self._species(track)
        if not counted or not self._nothing(species, ""):
            return None
        if not animal:
            return self._nothing(species, UNSTEADY if self._examiners else FAULT)
        if not animal.trouble:
            with self._guard(animal):
                traits, self.fault = self._examine(animal, species, final=True), ""
                return traits
        return self._nothing(species, animal.trouble)

    def _look(
        self, animal: _Animal, track: Track, frame: Frame, detail: Pixels, tracks: Sequence[Track]
    ) -> None:
        assert self._examiners
        seen, looks, species = track.last, animal.looks, self._species(track)
        if not animal.poise.follow(track, detail, frame, self._on_table, looks.wanting):
            return
        present = [one.last for one in tracks if one.confirmed or not one.misses]
        flaw = flaw_of(track, [one for one in present if one is not seen], frame.size)
        recognisable = not flaw
        if not flaw and self._hands and self._hands.touch(frame, present, seen):
            flaw = COVERED
        elif not flaw and not animal.poise.steady:
            flaw = UNSTEADY
        clear, spare = (partial(one.cut, frame, animal.poise.xyxy) for one in self._examiners)
        if flaw:
            looks.note(flaw)
        else:
            if frame.time_s >= animal.again_s:
                looks.start_again(UNSURE)
                animal.early, animal.again_s = None, inf
            looks.offer(seen, clear, frame.time_s)
        if recognisable and self._examiners[1].applies(species):
            looks.offer_spare(spare, frame.time_s)
        # On a table, advice is of most use before the animal is put in the box.
        if self._hands and not animal.early and len(looks.best) >= LEAST_FRAMES:
            animal.early = species, (traits := self._examine(animal, species, final=False))
            animal.rounds += 1
            if traits.not_measured == UNSURE and not traits.lengths_mm and animal.rounds < ROUNDS:
                animal.again_s = frame.time_s + AGAIN_S

    def _examine(self, animal: _Animal, species: str, final: bool) -> Traits:
        assert self._examiners
        (clear, spare), looks = self._examiners, animal.looks
        readings = list(self._read(clear, looks.best, species))
        traits = self._nothing(species, looks.flaw) or Traits()
        if len(readings) < min(len(looks.best), LEAST_FRAMES):
            traits = self._nothing(species, BUSY) or traits
        elif self._plane and len(readings) >= LEAST_FRAMES:
            traits = msgspec.structs.replace(
                sizes_of(readings, self._lengths[species], self._plane),
                attributes=traits.attributes,
            )
        answers = clear.attributes(readings)
        if final and (not answers or any(one.value == UNKNOWN for one in answers.values())):
            answers = clear.attributes([*readings, *self._read(spare, looks.spares, species)])
        attributes = traits.attributes | {name: one.value for name, one in answers.items()}
        traits = msgspec.structs.replace(traits, attributes=attributes)
        traits = msgspec.structs.replace(traits, landing=advise(self.landing, species, traits))
        return _recordable(traits)

    def _read(self, examiner: Examiner, looks: Sequence[Look], species: str) -> Iterator[Reading]:
        for look in looks:
            if species not in look.readings and self._credit_s > 0:
                began_s = time.thread_time()
                look.readings[species] = examiner.read(look.crop, species)
                self._credit_s -= time.thread_time() - began_s
            if species in look.readings:
                yield look.readings[species]

    def _nothing(self, species: str, reason: str) -> Traits | None:
        """The traits of an animal that was not examined."""
        mine = [stage for stage in self._stages if species in stage.classes]
        names = [stage.name for stage in mine if isinstance(stage, Attribute)]
        reason = "" if not self._lengths[species] else reason if self._plane else UNCALIBRATED
        try:
            traits = Traits(attributes=dict.fromkeys(names, UNKNOWN), not_measured=reason)
            return _recordable(traits) if names or self._lengths[species] else None
        except ValueError:
            return Traits(not_measured=FAULT)

    def _examiner(self, measures: bool) -> Examiner:
        pairs = zip(self._stages, self._networks or (), strict=True)
        used = [pair for pair in pairs if measures or isinstance(pair[0], Attribute)]
        manifest = msgspec.structs.replace(self._bundle.manifest, stages=[one[0] for one in used])
        return Examiner(replace(self._bundle, manifest=manifest), [one[1] for one in used])

    def _species(self, track: Track) -> str:
        return self._classes[track.class_id]

    @contextmanager
    def _guard(self, animal: _Animal | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # of any kind: a size is worth less than a count
            if not self.fault:
                log.warning("Measuring failed, and counting goes on: %s", error)
            self.fault = str(error).strip().partition("\n")[0] or type(error).__name__
            if animal:
                animal.trouble, animal.early = FAULT, None


def _recordable(traits: Traits) -> Traits:
    """Traits that the ledger would refuse must not take their animal with them."""
    text = msgspec.json.encode(traits)
    if len(text) > MAX_BODY_BYTES / 2:
        raise ValueError("the model has too many measurements and attributes to record")
    return msgspec.json.decode(text, type=Traits)
