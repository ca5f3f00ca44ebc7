"""A training run's courses: beside a new detector, or for one that is kept."""

import logging
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from device.detector import Detector
from haulcam import bundle
from haulcam.bundle import Bundle
from haulcam.errors import HaulcamError
from haulcam.stages import stage_name
from trainer.dataset import Sample
from trainer.design import Request
from trainer.plan import Plan, make_plan
from trainer.stages import folders
from trainer.stages.courses import Course, animals_by_value, plan_courses
from trainer.stages.specimens import Specimen, specimens_of

log = logging.getLogger(__name__)

SHARE_EACH, SHARE_ALL = 0.3, 0.55
"""Of the time, what each stage takes from a new detector, and the most that all of them take."""
VALIDATION_PARTS = 8
"""One in this many of a sorted folder's animals is held out."""
_STILL_APPLY = "datasets", "renames", "credits", "seed", "stages"
"""The parts of a request that mean something when the detector is kept."""


def share_of_time(courses: list[Course]) -> float:
    return min(SHARE_EACH * len(courses), SHARE_ALL)


def courses_of(plan: Plan, classes: list[str] | None = None) -> list[Course]:
    """The stages that a plan's labels allow, for a detector of `classes` if not the plan's own."""
    wishes, labelled = plan.request.stages, plan.design.classes
    if wishes.attribute or wishes.species:
        raise HaulcamError("--attribute and --species are for pictures sorted into folders")
    spelling = {name.casefold(): name for name in classes or ()}
    names = [spelling.get(name.casefold(), "") for name in labelled] if classes else labelled
    if not any(names):
        raise HaulcamError(
            f"the labels have the classes {', '.join(labelled)}, but the detector has "
            f"{', '.join(spelling.values())}; match them with --map"
        )

    def specimens(samples: list[Sample]) -> list[Specimen]:
        return [one for one in specimens_of(samples, names) if one.class_name]

    return plan_courses(
        specimens(plan.train), specimens(plan.validation), plan.keypoint_names, wishes
    )


def prepare(request: Request, name: str) -> tuple[Plan | Bundle, list[Course]]:
    """A new detector's plan, or else the bundle that is only to gain stages; and the courses."""
    splits = [folders.read_sorted(Path(path)) for path in request.datasets]
    model = request.stages.detector
    if not model and not any(splits):
        plan = make_plan(request)
        return plan, courses_of(plan)
    if request != Request(**{field: getattr(request, field) for field in _STILL_APPLY}):
        raise HaulcamError("the detector is kept as it is, so options for a new one cannot apply")
    kept = bundle.load(model or bundle.DEFAULT_MODEL)
    if all(splits):
        courses = _sorted_courses(request, splits, kept)
    elif any(splits):
        raise HaulcamError("sorted folders need a run of their own, with --detector MODEL")
    else:
        courses = courses_of(make_plan(replace(request, start=model)), kept.manifest.classes)
    if not courses:
        raise HaulcamError(
            "too few keypoints, outlines or attributes are labelled to train a stage"
        )
    log.info("Keeping the detector of %s", kept.id)
    credits = list(dict.fromkeys([*kept.manifest.credits, *request.credits]))
    return Bundle(replace(kept.manifest, name=name[:64], credits=credits), kept.files), courses


def with_stages_of(start: str | None, trained: Bundle) -> Bundle:
    """Carry over the stages of the model that a detector started from."""
    if not start:
        return trained
    old, known = bundle.load(start), trained.manifest.classes
    stages = [replace(s, classes=[c for c in s.classes if c in known]) for s in old.manifest.stages]
    for name in (stage_name(stage) for stage in stages if not stage.classes):
        log.warning("The %s stage of %s is left out: it is for other classes", name, old.id)
    stages = [stage for stage in stages if stage.classes]
    files = {stage.file: old.files[stage.file] for stage in stages}
    return Bundle.pack(replace(trained.manifest, stages=stages), trained.files | files)


def _sorted_courses(
    request: Request, splits: list[dict[str, folders.Sorted]], kept: Bundle
) -> list[Course]:
    wishes, where, known = request.stages, Path(request.datasets[0]), kept.manifest.classes
    train_folders, validation_folders = (
        {folder: pictures for one in splits for folder, pictures in one.get(split, {}).items()}
        for split in ("train", "val")
    )
    name = folders.attribute_of(train_folders, wishes.attribute, where)
    if len(folders.values_of(train_folders, name)) < 2:
        raise HaulcamError(f"{where}: an attribute needs a folder for each of at least two values")
    if unknown := set(wishes.species) - set(known):
        raise HaulcamError(f"--species: the detector has {', '.join(known)}, but no {min(unknown)}")
    detector = Detector.from_bundle(kept)
    train = folders.find_specimens(train_folders, name, detector)
    validation = folders.find_specimens(validation_folders, name, detector)
    seen = Counter(one.class_name for one in train)
    species = max(known, key=lambda name: seen[name])
    if not wishes.species and seen[species] < len(train) / 3:
        raise HaulcamError(
            f"{where}: {kept.id} finds no one species in a third of these pictures; choose "
            "another model with --detector, or name the class with --species"
        )
    animals = animals_by_value(train, name)
    if not validation:
        value, fewest = animals.most_common()[-1]
        if fewest < 2:
            raise HaulcamError(f"{where}: only one animal is {value}, so none can be held out")
        for value, count in animals.items():
            own = [one for one in train if one.attributes[name] == value]
            validation += folders.split_by_animal(own, name, min(count, VALIDATION_PARTS))[-1]
        held = {one.animal for one in validation}
        train = [one for one in train if one.animal not in held]
    wishes = replace(wishes, species=wishes.species or [species])
    log.info("%s of %s, from %d animals", name, " and ".join(wishes.species), animals.total())
    return plan_courses(train, validation, [], wishes)
