"""From a plan to a checked bundle: train, then hand the model to the quantiser."""

import logging
import math
from pathlib import Path

import cv2
import keras
import numpy as np

from device.detector import Detector, pad
from device.pictures import fitted, read_picture, resize, size_of
from haulcam.bundle import Bundle, Distances, Input, Manifest
from haulcam.profiles import ProfileName
from quantize.packing import Verdict, quantise
from trainer import backbone, network
from trainer.box_scores import score_boxes
from trainer.compose import Composer
from trainer.loop import Budget, Training
from trainer.plan import Plan
from trainer.pool import Pool

log = logging.getLogger(__name__)

CALIBRATION_PICTURES = 16
"""Ranges are set by the extremes seen, so more pictures, or augmented ones, make int8 coarser."""


def train_bundle(
    plan: Plan, out: Path, budget: Budget, profile: ProfileName, credits: list[str], seed: int
) -> Bundle:
    """Train until `budget` is spent, keeping checkpoints beside `out`."""
    keras.utils.set_random_seed(seed)
    cv2.setNumThreads(1)
    model = network.build(plan.size, plan.stride, len(plan.classes))
    float_network = network.FloatNetwork(model)
    manifest = Manifest(
        name=out.stem[:64],
        arch="default",
        classes=plan.classes,
        profile=profile,
        input=Input(*plan.size),
        decoding=Distances(boxes="boxes", scores="scores"),
        credits=[*credits, backbone.CREDIT],
    )

    def judge(detector: Detector) -> Verdict:
        scores = score_boxes(detector, plan.validation)
        return Verdict(scores.map50, scores.best_threshold, scores.objects)

    reference = Detector(manifest, float_network)
    training = Training(model, out.with_suffix(".checkpoints") / f"{plan.fingerprint}-{seed}.npz")
    pool = Pool(plan.train, plan.weights, plan.signatures, plan.size)
    composer = Composer(pool, plan.size, np.random.default_rng([seed, training.steps]))
    training.run(composer, budget, lambda: judge(reference).map50)
    log.info("Converting to int8")
    spread = plan.train[:: math.ceil(len(plan.train) / CALIBRATION_PICTURES)]
    originals = [read_picture(sample.path) for sample in spread]
    pictures = [pad(resize(rgb, fitted(size_of(rgb), plan.size)), plan.size) for rgb in originals]
    return quantise(float_network.model, reference, pictures, judge)
