"""How well a model finds, outlines and sizes holes in pictures, and how fast it runs.

python -m benchmarks.net_pictures [MODEL...] [--pictures N] [--seed S] [--real DATA/nets]

Without --real the pictures are simulated, from a seed that no starter has trained on.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import msgspec
import numpy as np

from device.detector import Detector, Int8Network
from device.examiner import Examiner
from device.frame import RgbFrame
from device.nets.outline import ellipse
from device.nets.portrait import portray
from device.pictures import read_picture
from device.simulator.nets.collection import SIZE, write_stills
from device.simulator.nets.dive import Dive
from device.simulator.nets.stills import draw_still
from haulcam import bundle
from haulcam.arrays import Floats
from haulcam.detections import iou
from trainer.box_scores import score_boxes
from trainer.dataset import Sample
from trainer.formats import read_dataset

OUTLINED_PICTURES = 300


def tally(detector: Detector, samples: Sequence[Sample], min_iou: float) -> str:
    """At the bundle's threshold. A box finds at most one hole."""
    found = false = alarms = 0
    for sample in samples:
        frame = RgbFrame(read_picture(sample.path))
        overlaps = iou(detector.detect(frame).xyxy, sample.xyxy * (frame.size * 2))
        alarms += bool(len(overlaps) and not len(sample.xyxy))
        for row in overlaps:
            if hit := row.max(initial=0) >= min_iou:
                overlaps[:, row.argmax()] = 0
            found, false = found + hit, false + (not hit)
    holes, intact = sum(len(s.xyxy) for s in samples), sum(not len(s.xyxy) for s in samples)
    return (
        f"at IoU {min_iou}, {found} of {holes} holes found ({100 - 100 * found / holes:.1f}% "
        f"missed), {false} false boxes, alarms on {alarms} of {intact} pictures with no hole"
    )


def outlines(model: bundle.Bundle, seed: int) -> str:
    """From the detector's own boxes, on the holes that it finds."""
    detector, examiner = Detector.from_bundle(model), Examiner(model)
    fits, errors = [], []
    for number in range(OUTLINED_PICTURES):
        still = draw_still(np.random.default_rng([seed, number]), SIZE)
        frame = RgbFrame(still.rgb)
        boxes = detector.detect(frame).xyxy
        for true, meshes in zip(still.outlines, still.meshes, strict=True):
            overlaps = iou(boxes, np.r_[true.min(axis=0), true.max(axis=0)][None])
            if overlaps.max(initial=0) >= 0.5:
                box = boxes[overlaps.argmax()]
                portrait = portray(frame, box, model.manifest.classes[0], examiner)
                fits.append([_mask_iou(one, true) for one in (portrait.outline, ellipse(box))])
                errors += [abs(portrait.meshes / meshes - 1)] if portrait.meshes else []
    own, plain = np.mean(fits, axis=0)
    return (
        f"{len(fits)} outlines: mean IoU {own:.2f}, against {plain:.2f} for the box's ellipse; "
        f"{len(errors)} sized, median error {100 * np.median(errors):.0f}%, "
        f"{100 * np.mean(np.less(errors, 0.25)):.0f}% within a quarter"
    )


def _mask_iou(*polygons: Floats) -> float:
    a, b = (
        cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [np.rint(one).astype(np.int32)], (1,))
        for one in polygons
    )
    return float((a & b).sum() / (a | b).sum())


def cost_ms(detector: Detector, frame: RgbFrame) -> float:
    times = []
    for _ in range(30):
        began_s = time.process_time()
        detector.detect(frame)
        times.append(time.process_time() - began_s)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["nets"])
    parser.add_argument("--pictures", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--real", type=Path, help="Score this data set's test split instead.")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    frame = RgbFrame(Dive(args.seed, 6, (1280, 720)).draw(0))
    with tempfile.TemporaryDirectory() as scratch:
        if not args.real:
            write_stills(Path(scratch), args.pictures, args.seed)
        samples = read_dataset(args.real).test if args.real else read_dataset(Path(scratch)).train
        for name in args.models:
            model = bundle.load(name)
            detector = Detector.from_bundle(model)
            print(f"{name}: AP50 {score_boxes(detector, samples).map50:.1f}")
            for min_iou in (0.3,) if args.real else (0.5, 0.3):
                print(f"  {tally(detector, samples, min_iou)}")
            if args.real:
                continue
            plain = msgspec.structs.replace(model.manifest, tiling=None)
            once = Detector(plain, Int8Network(model))
            print(f"  one look, with no tiling: AP50 {score_boxes(once, samples).map50:.1f}")
            print(f"  CPU time for a 720p frame: {cost_ms(detector, frame):.1f} ms; "
                  f"one look {cost_ms(once, frame):.1f} ms")  # fmt: skip
            print(f"  {outlines(model, args.seed)}", flush=True)


if __name__ == "__main__":
    main()
