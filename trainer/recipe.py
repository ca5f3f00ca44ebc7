"""From a plan to a checked bundle: train, then hand the model to the quantiser."""

import logging
from pathlib import Path

import cv2
import keras
import numpy as np

from device.detector import Detector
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

CALIBRATION_PICTURES = 160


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
    pictures = [composer.compose(gentle=True).rgb for _ in range(CALIBRATION_PICTURES)]
    return quantise(float_network.model, reference, pictures, judge)
