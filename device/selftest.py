"""Checking that a model runs here as it did where it was made."""

from collections.abc import Sequence

import cv2
import msgspec
import numpy as np

from device.detector import Detector, Int8Network, Network, pad
from device.frame import RgbFrame
from device.pictures import encode_jpeg
from haulcam.arrays import Pixels
from haulcam.bundle import Bundle
from haulcam.detections import iou
from haulcam.errors import HaulcamError

SELF_TEST = "self-test.json"
CASES = 2
MAX_SCORE_STEP = 0.02
"""Scores that share a scale with something larger collapse into a few values."""
SCORE_SLACK, MIN_IOU = 0.15, 0.7
"""Processors round differently, and JPEG decoders too."""


class Expected(msgspec.Struct, frozen=True):
    class_id: int
    score: float
    xyxy: tuple[float, float, float, float]


class Case(msgspec.Struct, frozen=True):
    jpeg: bytes
    best: Expected


def record_cases(bundle: Bundle, pictures: Sequence[Pixels]) -> bytes:
    """The content of `SELF_TEST`: the `pictures` on which the model is surest, and its answers."""
    detector = Detector.from_bundle(bundle)
    cases = []
    for jpeg in map(encode_jpeg, pictures):
        if len(found := detector.detect(_frame(jpeg))):
            left, top, right, bottom = found.xyxy[0].round(1).tolist()
            score = round(float(found.score[0]), 3)
            best = Expected(int(found.class_id[0]), score, (left, top, right, bottom))
            cases.append(Case(jpeg, best))
    return msgspec.json.encode(sorted(cases, key=lambda case: -case.best.score)[:CASES])


def check_model(bundle: Bundle) -> int:
    """Raise `HaulcamError` unless the model is sound on the CPU; give the number of cases."""
    network = Int8Network(bundle)
    if not 0 < network.score_step <= MAX_SCORE_STEP:
        raise HaulcamError(
            f"{bundle.id} fails its self-test: its scores go in steps of {network.score_step:.2g}"
        )
    return check_answers(bundle, network)


def check_answers(bundle: Bundle, network: Network) -> int:
    """Run `network` on a blank picture, and on each stored case."""
    manifest = bundle.manifest
    detector = Detector(manifest, network)
    try:
        network(pad(np.zeros((1, 1, 3), np.uint8), (manifest.input.width, manifest.input.height)))
        cases = msgspec.json.decode(bundle.files.get(SELF_TEST, b"[]"), type=list[Case])
        for number, case in enumerate(cases, 1):
            best = case.best
            found = detector.detect(_frame(case.jpeg), max(best.score - SCORE_SLACK, 0.01))
            near = iou(np.array([best.xyxy]), found.xyxy)[0] >= MIN_IOU
            if not (abs(found.class_scores[near, best.class_id] - best.score) <= SCORE_SLACK).any():
                raise ValueError(f"it misses the animal in picture {number}")
    except (RuntimeError, ValueError, IndexError, cv2.error) as error:
        reason = str(error).strip().partition("\n")[0]
        raise HaulcamError(f"{bundle.id} fails its self-test: {reason}") from error
    return len(cases)


def _frame(jpeg: bytes) -> RgbFrame:
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise ValueError("a picture is damaged")
    return RgbFrame(pixels)
