"""Examining each animal on its best few frames. Whatever goes wrong here, the count stands."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import inf

import msgspec

from device.calibration.plane import Plane
from device.examiner import Examiner, Int8Stage, StageNetwork
from device.frame import Frame
from device.measuring.hands import Hands
from device.measuring.looks import BEST, COVERED, UNSTEADY, Best, Look, Poise, Spares, flaw_of
from device.measuring.sizing import LEAST_FRAMES, UNSURE, sizes_of
from device.readings import Reading
from device.track import Track
from haulcam.arrays import Pixels, Size
from haulcam.bundle import Bundle
from haulcam.landing import advise
from haulcam.records import MAX_BODY_BYTES, UNCALIBRATED, Traits
from haulcam.settings import Calibration, Landing, Settings
from haulcam.stages import UNKNOWN, Attribute, Outline, Points, measurement_names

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
    shapes: Best
    """Crops for its lengths."""
    views: Best
    """Crops for its attributes."""
    trouble: str
    spares: Spares = field(default_factory=Spares)
    flaws: Counter[str] = field(default_factory=Counter)
    """What has kept it from being measured, and how often."""
    poise: Poise = field(default_factory=Poise)
    early: tuple[str, Traits] | None = None
    """The species as which it was examined while it still lay there, and the result."""
    rounds: int = 0
    again_s: float = inf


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
        """That of lengths, which has no stage without a calibration, and that of attributes."""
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
                sizers = (Points, Outline) if self._plane else ()
                self._examiners = self._examiner(sizers), self._examiner((Attribute,))

    def watch(self, frame: Frame, tracks: Sequence[Track]) -> None:
        earned_s = CPU_SHARE * max(frame.time_s - self._time_s, 0)
        self._credit_s, self._time_s = min(self._credit_s + earned_s, CPU_BURST_S), frame.time_s
        if self._hands:
            with self._guard():
                self._hands.learn(frame, [track.last for track in tracks])

    def consider(self, frame: Frame, detail: Pixels, tracks: Sequence[Track]) -> None:
        """Weigh a frame for each confirmed track, whether or not the detector has run on it."""
        for track in tracks:
            species = self._species(track)
            if not track.confirmed or not any(e.applies(species) for e in self._examiners or ()):
                continue
            if track.number not in self._animals:
                self._animals[track.number] = self._new_animal()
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

    def _new_animal(self) -> _Animal:
        crowd = sum(not one.trouble for one in self._animals.values()) >= MOST_ANIMALS
        assert self._examiners
        sizer, classifier = (bool(one.stages) for one in self._examiners)
        # The best frames of one that lies still are too alike to tell more than one does.
        views = 1 if self._on_table else 2
        return _Animal(Best(BEST * sizer), Best(views * classifier), BUSY if crowd else "")

    def _look(
        self, animal: _Animal, track: Track, frame: Frame, detail: Pixels, tracks: Sequence[Track]
    ) -> None:
        assert self._examiners
        (sizer, classifier), poise = self._examiners, animal.poise
        seen, shapes, views, species = track.last, animal.shapes, animal.views, self._species(track)
        if not poise.follow(track, detail, frame, self._on_table, shapes.wanting or views.wanting):
            return
        present = [one.last for one in tracks if one.confirmed or not one.misses]
        if flaw := flaw_of(track, [one for one in present if one is not seen], frame.size):
            animal.flaws[flaw] += 1
            return
        again = frame.time_s >= animal.again_s
        for_size = again or shapes.would_take(seen)
        for_view = views.would_take(seen) and not any(look.readings for look in views.looks)
        flaw = "" if poise.steady else UNSTEADY
        if not flaw and (for_size or for_view) and self._hands:
            flaw = COVERED if self._hands.touch(frame, present, seen) else ""
        if flaw:
            animal.flaws[flaw] += 1
        elif for_size:
            if again:
                animal.flaws[UNSURE] += animal.flaws.total() + 1
                shapes.looks, animal.early, animal.again_s = [], None, inf
            shapes.take(seen, sizer.cut(frame, poise.xyxy))
        if for_view and not flaw:
            views.take(seen, classifier.cut(frame, poise.xyxy))
            animal.spares.note(detail, frame)
        elif (
            classifier.applies(species)
            and (poise.steady or not views.looks)
            and not (animal.early and _answered(animal.early[1].attributes.values()))
            and animal.spares.is_new(seen, detail, frame)
        ):
            animal.spares.looks.append(Look(classifier.cut(frame, poise.xyxy), 0))
            animal.spares.note(detail, frame)
        # On a table, advice is of most use before the animal is put in the box.
        if self._hands and not animal.early and len(shapes.looks) >= LEAST_FRAMES:
            animal.early = species, (traits := self._examine(animal, species, final=False))
            animal.rounds, shapes.sufficed = animal.rounds + 1, not traits.not_measured
            if traits.not_measured == UNSURE and not traits.lengths_mm and animal.rounds < ROUNDS:
                animal.again_s = frame.time_s + AGAIN_S

    def _examine(self, animal: _Animal, species: str, final: bool) -> Traits:
        assert self._examiners
        (sizer, classifier), shapes = self._examiners, animal.shapes.looks
        readings, hopeful = [], len(shapes)
        for reading in self._read(sizer, shapes, species):
            readings.append(reading)
            hopeful -= not any(path.sure for path in reading.paths.values())
            if hopeful < LEAST_FRAMES:  # the rest could not make a size
                break
        flaw = max(animal.flaws, key=animal.flaws.__getitem__, default=UNSTEADY)
        if len(shapes) >= LEAST_FRAMES:
            flaw = UNSURE if hopeful < LEAST_FRAMES else BUSY
        traits = self._nothing(species, flaw) or Traits()
        attributes = traits.attributes
        if self._plane and len(readings) >= LEAST_FRAMES:
            traits = sizes_of(readings, self._lengths[species], self._plane)
        for looks in (animal.views.looks, [*animal.views.looks, *animal.spares.looks])[: 1 + final]:
            answers = classifier.attributes(list(self._read(classifier, looks, species)))
            attributes = attributes | {name: one.value for name, one in answers.items()}
            if _answered(attributes.values()):
                break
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

    def _examiner(self, kinds: tuple[type, ...]) -> Examiner:
        pairs = zip(self._stages, self._networks or (), strict=True)
        used = [pair for pair in pairs if isinstance(pair[0], kinds)]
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


def _answered(values: Iterable[str]) -> bool:
    return UNKNOWN not in values


def _recordable(traits: Traits) -> Traits:
    """Traits that the ledger would refuse must not take their animal with them."""
    text = msgspec.json.encode(traits)
    if len(text) > MAX_BODY_BYTES / 2:
        raise ValueError("the model has too many measurements and attributes to record")
    return msgspec.json.decode(text, type=Traits)
