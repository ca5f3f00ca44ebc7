"""Deciding from the labels which second stages to train, and on what."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import msgspec
import numpy as np

from device.pictures import read_picture, size_of
from haulcam.errors import HaulcamError
from haulcam.stages import AnyStage, Attribute, Measurement, Outline, Points, stage_name
from trainer.stages.specimens import Specimen
from trainer.stages.wishes import NONE, Wishes

log = logging.getLogger(__name__)

FEWEST = 20
"""Fewer labels of a kind are strays, and not worth the detector's training time."""
FEWEST_OF_A_VALUE = 5
MOST_VALUES = 12
"""An attribute with more values is a serial number or a note."""
FEW_ANIMALS = 15
"""Among fewer animals of a value, colour often goes with it by chance."""
DEFAULT_MEASUREMENT = "length"


class Course(NamedTuple):
    """A stage to be, and its examples."""

    stage: AnyStage
    train: list[Specimen]
    validation: list[Specimen]

    @property
    def scarce(self) -> bool:
        """Whether a whole network would learn these animals by heart."""
        return isinstance(self.stage, Attribute) and _too_few(self.train, self.stage.name)

    @property
    def fingerprint(self) -> str:
        """Differs whenever a checkpoint of one course would be wrong for the other."""
        stage = self.stage
        digest = hashlib.sha256(repr((stage.side, stage.margin, stage.classes)).encode())
        for one in self.train:
            digest.update(repr((one.path.name, sorted(one.attributes.items()))).encode())
            for array in (one.xyxy, *one.detail.outline, one.detail.keypoints):
                digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:12]


def plan_courses(
    train: list[Specimen], validation: list[Specimen], point_names: list[str], wishes: Wishes
) -> list[Course]:
    """A course for each kind of label that there is enough of, or for those that are asked for."""
    if wishes.only == [NONE]:
        return []
    courses = []
    for name, is_labelled in _kinds(train):
        if wishes.only and name not in wishes.only:
            continue
        own, held = (list(filter(is_labelled, part)) for part in (train, validation))
        if len(own) < FEWEST:
            if own:
                log.warning(
                    "No %s stage: it needs %d labelled animals, not %d", name, FEWEST, len(own)
                )
            continue
        if not held:  # the detector's validation pictures happen to have no label of this kind
            paths = list(dict.fromkeys(one.path for one in own))
            last = set(paths[-1 - len(paths) // 10 :][: len(paths) - 1])
            own, held = [o for o in own if o.path not in last], [o for o in own if o.path in last]
        course = Course(_design(name, own, point_names, wishes), own, held or own)
        if not course.stage.classes:
            continue
        log.info("Stage %s: %d labels to train on and %d to validate", name, len(own), len(held))
        if course.scarce:
            log.info("With under %d animals of a value, it ignores colour, and only its last "
                     "layer learns", FEW_ANIMALS)  # fmt: skip
        courses.append(course)
    planned = {stage_name(course.stage) for course in courses}
    needed = {*wishes.only, *["points"] * bool(wishes.points or wishes.measurements)}
    if missing := needed - planned:
        raise HaulcamError(f"too few labels to train the stage {min(missing)!r}, or none")
    for course in courses:
        try:
            msgspec.json.decode(msgspec.json.encode(course.stage), type=AnyStage)
        except msgspec.ValidationError as error:
            raise HaulcamError(f"stage {stage_name(course.stage)[:64]}: {error}") from error
    return courses


def _kinds(train: Sequence[Specimen]) -> Iterator[tuple[str, Callable[[Specimen], bool]]]:
    yield "points", lambda one: one.has_points
    yield "outline", lambda one: one.has_outline
    counts = Counter(pair for one in train for pair in one.attributes.items())
    for name in sorted({name for name, _ in counts} - {"points", "outline"}):
        seen = {value: n for (other, value), n in counts.items() if other == name}
        values = {value for value, n in seen.items() if n >= FEWEST_OF_A_VALUE}
        if len(values) >= 2 and len(seen) <= MOST_VALUES:
            if rare := sorted(seen.keys() - values):
                log.warning("%s: too few examples to learn %s", name, ", ".join(rare))
            yield name, _having(name, values)
        elif 1 < len(seen) <= MOST_VALUES:
            log.warning("No %s stage: it needs %d examples of each value", name, FEWEST_OF_A_VALUE)


def _having(name: str, values: set[str]) -> Callable[[Specimen], bool]:
    return lambda one: one.attributes.get(name) in values


def _design(name: str, own: list[Specimen], point_names: list[str], wishes: Wishes) -> AnyStage:
    counts = Counter(one.class_name for one in own)
    classes = sorted(
        c for c, n in counts.items() if n >= min(FEWEST_OF_A_VALUE, max(counts.values()))
    )
    if name == "outline":
        # Stretched, the box lies in the same place in every crop, and says which animal is meant.
        return Outline(file="outline.tflite", side=96, margin=0.16, stretch=True, classes=classes,
                       least_confidence=0.75)  # fmt: skip
    if name == "points":
        names = _point_names(point_names, wishes)
        return Points(file="points.tflite", side=_points_side(own), margin=0.1, classes=classes,
                      least_confidence=0.5, points=names,
                      measurements=_measurements(own, classes, names, wishes))  # fmt: skip
    values = sorted({one.attributes[name] for one in own})
    # A tool that gives every object a default value teaches nothing about a class with only that.
    varied = [c for c in classes if len({o.attributes[name] for o in own if o.class_name == c}) > 1]
    file = f"attribute-{hashlib.sha256(name.encode()).hexdigest()[:8]}.tflite"
    # Most attributes are read on the body, so the tips of the legs and the background are cut.
    return Attribute(file=file, side=224, margin=-0.1, grey=_too_few(own, name),
                     classes=wishes.species or varied, least_confidence=0.7, name=name,
                     values=values)  # fmt: skip


def animals_by_value(specimens: Sequence[Specimen], attribute: str) -> Counter[str]:
    return Counter({one.animal: one.attributes[attribute] for one in specimens}.values())


def _too_few(specimens: Sequence[Specimen], attribute: str) -> bool:
    return min(animals_by_value(specimens, attribute).values()) < FEW_ANIMALS


def _points_side(own: list[Specimen]) -> int:
    """Enlarging small animals adds no detail, and halves the crops that a minute can learn from."""
    boxes = [
        (one.xyxy[2:] - one.xyxy[:2]) * size_of(read_picture(one.path))
        for one in own[:: len(own) // 25 + 1]
    ]
    return 128 if np.median(np.max(boxes, axis=1)) > 128 else 96


def _point_names(labelled: list[str], wishes: Wishes) -> list[str]:
    names = wishes.points or labelled
    if len(names) != len(labelled):
        raise HaulcamError(
            f"--points names {len(names)} points, but the labels have {len(labelled)}"
        )
    if len(set(names)) < len(names):
        raise HaulcamError("two keypoints have the same name; name them with --points")
    return names


def _measurements(
    own: list[Specimen], classes: list[str], names: list[str], wishes: Wishes
) -> list[Measurement]:
    """Each applies to the classes on which all its points are labelled."""
    labelled = {
        c: np.array([one.detail.keypoints for one in own if one.class_name == c]) for c in classes
    }

    def shown(class_name: str, rows: Sequence[int]) -> bool:
        whole = np.isfinite(labelled[class_name][:, list(rows)]).all(axis=(1, 2))
        return bool(whole.mean() >= 0.1)

    def span(class_name: str, pair: tuple[int, int]) -> float:
        points = labelled[class_name]
        return float(np.nanmedian(np.hypot(*(points[:, pair[0]] - points[:, pair[1]]).T)))

    measurements = []
    for name, points in wishes.measurements.items():
        if unknown := set(points) - set(names):
            raise HaulcamError(f"--measure {name}: no point is named {min(unknown)!r}; "
                               f"they are {', '.join(names)}")  # fmt: skip
        able = [c for c in classes if shown(c, [names.index(point) for point in points])]
        if not able:
            raise HaulcamError(f"--measure {name}: no class has all of these points labelled")
        measurements.append(Measurement(name, points, able))
    for c in () if measurements else classes:
        if pairs := [pair for pair in combinations(range(len(names)), 2) if shown(c, pair)]:
            ends = [names[row] for row in max((span(c, pair), pair) for pair in pairs)[1]]
            log.info("A %s's length runs from %s to %s; --measure names others", c, *ends)
            measurements.append(Measurement(DEFAULT_MEASUREMENT, ends, [c]))
    return measurements
