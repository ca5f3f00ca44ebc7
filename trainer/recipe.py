"""From a plan to a trained detector, and from that to a checked bundle."""

import logging
import math
from functools import partial
from pathlib import Path

import keras
import msgspec

from device.detector import Detector, pad
from device.pictures import fitted, read_picture, resize, size_of
from haulcam import bundle
from haulcam.arrays import Floats, Pixels
from haulcam.bundle import Bundle, Input, Manifest
from quantize.packing import Verdict, quantise
from trainer.box_scores import score_boxes
from trainer.cluster import Cluster
from trainer.compose import composer_for
from trainer.design import Note
from trainer.distillation import with_teacher
from trainer.loop import Budget, Lesson, Training
from trainer.loss import detection_loss
from trainer.netting import tiling_for
from trainer.networks import detectors
from trainer.networks.running import run_float
from trainer.plan import Plan

log = logging.getLogger(__name__)

CALIBRATION_PICTURES = 16
"""Ranges are set by the extremes seen, so more pictures, or augmented ones, make int8 coarser."""
PEAK_RATE = 4e-3
WIDE_PEAK_RATE = 1.5e-3
"""For YOLO, whose wide new layers have small weights."""


class FloatDetector(Detector):
    """A plan's network in Keras, behind the unit's own detector."""

    def __init__(self, plan: Plan, name: str) -> None:
        design, request = plan.design, plan.request
        self.model = detectors.build(design)
        credits = [*request.credits, *detectors.credits(design)]
        if request.teacher:
            teacher = bundle.load(request.teacher)
            credits += [f"Distilled from {teacher.id}", *teacher.manifest.credits]
        manifest = Manifest(
            name=name[:64],
            arch=design.arch,
            classes=design.classes,
            profile=request.profile,
            input=Input(*design.size),
            decoding=design.decoding,
            tiling=tiling_for(design.size, plan.crop) if request.profile == "net" else None,
            credits=list(dict.fromkeys(credits)),
        )
        super().__init__(manifest, self._run)

    def _run(self, rgb: Pixels) -> tuple[Floats, Floats]:
        outputs = run_float(self.model, rgb)
        return outputs["boxes"], outputs["scores"]


def train_detector(
    plan: Plan, detector: FloatDetector, folder: Path, budget: Budget, cluster: Cluster
) -> None:
    """Train until `budget` is spent, with checkpoints in `folder`; `detector` gets the weights."""
    design, teacher = plan.design, plan.request.teacher

    def coach(network: keras.Model) -> keras.Model:
        return with_teacher(network, bundle.load(teacher)) if teacher else network

    lesson = Lesson(
        build=partial(detectors.build, design, plan.crop),
        loss=partial(detection_loss, design.decoding, plan.crop),
        source=partial(composer_for, plan),
        peak_rate=WIDE_PEAK_RATE if design.arch.startswith("yolo") else PEAK_RATE,
        coach=coach,
        note=msgspec.json.encode(Note(plan.request, design)),
        seed=plan.request.seed,
    )
    training = Training(lesson, folder / f"detector-{plan.fingerprint}.npz", cluster)

    def validate() -> str:
        training.copy_to(detector.model)
        return f"validation mAP50 {_judge(plan, detector).map50:.1f}"

    training.run(budget, validate)
    training.copy_to(detector.model)


def pack_detector(plan: Plan, detector: FloatDetector) -> Bundle:
    """Convert to int8, calibrating on training pictures and checking on validation pictures."""
    log.info("Converting to int8")
    size = plan.design.size
    spread = plan.train[:: math.ceil(len(plan.train) / CALIBRATION_PICTURES)]
    originals = [read_picture(sample.path) for sample in spread]
    pictures = [pad(resize(rgb, fitted(size_of(rgb), size)), size) for rgb in originals]
    return quantise(detector.model, detector, pictures, partial(_judge, plan), plan.design.edge_tpu)


def _judge(plan: Plan, detector: Detector) -> Verdict:
    scores = score_boxes(detector, plan.validation)
    return Verdict(scores.map50, scores.best_threshold, scores.objects)
