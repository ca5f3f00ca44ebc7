"""Training each course, and adding its checked int8 stage to a bundle."""

import logging
import math
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from device.cropping import levelled
from device.examiner import Examiner, check_stages
from device.frame import RgbFrame
from device.pictures import read_picture
from haulcam.bundle import Bundle
from haulcam.errors import HaulcamError
from haulcam.stages import AnyStage, Attribute, Outline, Points, stage_name
from quantize.convert import to_int8
from quantize.operations import check_operations
from trainer import checkpoint
from trainer.cluster import Cluster
from trainer.loop import Budget, Lesson, Training
from trainer.networks import mobilenets
from trainer.networks.running import run_float
from trainer.stages import checks, networks
from trainer.stages.courses import Course
from trainer.stages.crops import Crops
from trainer.stages.saved import Saved, place_of

log = logging.getLogger(__name__)

PEAK_RATES = {Points: 4e-3, Outline: 4e-3, Attribute: 1e-3}
ENOUGH_FOR_ONE_LAYER = 6000
"""Crops, after which a frozen classifier has nothing more to learn."""
CONVERSION_S = 12
"""Of a stage's time, what is kept back for converting and checking it."""
CALIBRATION_CROPS = 48
MAX_VALIDATION = 300
MAX_LOSS, CHANCE_ANIMALS = 5.0, 3
"""Int8 may cost this many points, or what this many validation animals are worth."""
WEAK = 0.4
"""Below this share of the way from guessing to perfect, a score says nothing about int8."""
CAUTIONS = 0.7, 0.8, 0.9
MOST_WRONG = 0.1


def train_stages(courses: Sequence[Course], folder: Path, budget: Budget, cluster: Cluster,
                 seed: int) -> list[Saved]:  # fmt: skip
    """Leave a checkpoint of each course in `folder`. The budget's pictures are passes here."""
    saved = [Saved(course, place_of(course, folder, seed)) for course in courses]
    for course, path in saved:
        stage = course.stage
        log.info("Training the %s stage", stage_name(stage))
        started, share_s = time.monotonic(), budget.seconds / len(courses)
        lesson = Lesson(partial(networks.build, stage, course.scarce), networks.loss_of(stage),
                        partial(Crops, course), PEAK_RATES[type(stage)],
                        note=msgspec.json.encode(stage), seed=seed)  # fmt: skip
        training = Training(lesson, path, cluster)
        seconds = max(share_s - CONVERSION_S - (time.monotonic() - started), share_s / 2)
        most = ENOUGH_FOR_ONE_LAYER if course.scarce else math.inf
        training.run(Budget(seconds, min(budget.pictures * len(course.train), most)))
    return saved


def with_stages(bundle: Bundle, saved: Sequence[Saved]) -> Bundle:
    """Convert each checkpoint. It takes the place of a stage of the same name."""
    for course, path in saved:
        stage, content = _convert(bundle, course, path)
        manifest, credit = bundle.manifest, mobilenets.credit(mobilenets.V4)
        stages = {stage_name(one): one for one in (*manifest.stages, stage)}
        credits = list(dict.fromkeys([*manifest.credits, credit]))
        manifest = replace(manifest, stages=list(stages.values()), credits=credits)
        bundle = Bundle.pack(manifest, bundle.files | {stage.file: content})
    check_stages(bundle)
    return bundle


def _convert(bundle: Bundle, course: Course, saved: Path) -> tuple[AnyStage, bytes]:
    stage, name = course.stage, stage_name(course.stage)
    log.info("Converting the %s stage to int8", name)
    model = networks.build(stage)
    checkpoint.load_network(saved, model)
    alone = replace(bundle.manifest, stages=[stage])
    in_float = Examiner(Bundle(alone, {}), [partial(run_float, model)])
    crops = []
    for one in course.train[:: math.ceil(len(course.train) / CALIBRATION_CROPS)]:
        frame = RgbFrame(read_picture(one.path))
        view = in_float.cut(frame, one.xyxy * (frame.size * 2)).views[stage.file]
        crops.append(levelled(view, stage.grey))
    content = to_int8(model, crops)
    check_operations(content)
    in_int8 = Examiner(Bundle(alone, {stage.file: content}))
    held = course.validation[:: len(course.validation) // MAX_VALIDATION + 1]
    before, after = checks.score_stage(in_float, held), checks.score_stage(in_int8, held)
    guessing = 100 / len(stage.values) if isinstance(stage, Attribute) else 0
    if before < guessing + WEAK * (100 - guessing):
        log.warning("Warning: the %s stage is too weak to rely on; train it for longer", name)
    elif after < before - max(MAX_LOSS, 100 * CHANCE_ANIMALS / len({one.animal for one in held})):
        raise HaulcamError(
            f"int8 conversion lowers the {name} stage's score from {before:.1f} to {after:.1f}, so "
            "no model was written; run again with more --minutes to train on from the checkpoint"
        )
    measure = f"validation_{checks.measure_name(stage)}"
    stage = replace(stage, scores={f"{measure}_float": before, f"{measure}_int8": after})
    if isinstance(stage, Attribute):
        stage = _cautious(stage, in_int8, course)
    return stage, content


def _cautious(stage: Attribute, examiner: Examiner, course: Course) -> Attribute:
    """Raise the least confidence until few answers on validation animals are wrong."""
    readings = [reading for reading, _ in checks.read_all(examiner, stage, course.validation)]
    for least in CAUTIONS:
        stage = replace(stage, least_confidence=least)
        scores = checks.score_answers(checks.answers_by_animal(stage, course.validation, readings))
        by_chance = 100 / scores.animals + 0.01  # one animal
        if scores.wrong <= max(MOST_WRONG * (scores.wrong + scores.right), by_chance):
            return stage
    log.warning("Warning: the %s stage is often wrong when it is sure, so it will always answer "
                "unknown; label more animals, or train it for longer", stage.name)  # fmt: skip
    return replace(stage, least_confidence=1.0)
