"""How well a model finds, outlines and sizes holes in pictures, and how fast it runs.

python -m benchmarks.net_pictures [MODEL...] [--pictures N] [--seed S] [--real DATA/nets]
python -m benchmarks.net_pictures [MODEL...] --speed

Without --real the pictures are simulated, from a seed that no starter has trained on.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import msgspec
import numpy as np

from device.detector import Detector, Int8Network
from device.frame import RgbFrame
from device.nets.outline import ellipse
from device.nets.portrait import portray
from device.pictures import read_picture, size_of
from device.simulator.nets.collection import SIZE
from device.simulator.nets.dive import Dive
from device.simulator.nets.stills import Still, draw_still
from haulcam import bundle
from haulcam.arrays import Floats
from haulcam.detections import Detections, iou
from trainer.box_scores import LOWEST_SCORE, score_found
from trainer.dataset import Sample
from trainer.formats import read_dataset

OUTLINED_PICTURES = 300


def boxes_of(still: Still) -> Floats:
    corners = [np.r_[one.min(axis=0), one.max(axis=0)] for one in still.outlines]
    return np.reshape(corners, (-1, 4))


def matched(found: Floats, true: Floats, min_iou: float) -> dict[int, int]:
    """For each hole that is found, the row of its box. A box finds at most one hole."""
    overlaps, rows = iou(found, true), {}
    for row, fits in enumerate(overlaps):
        if fits.max(initial=0) >= min_iou:
            rows[hole := int(fits.argmax())] = row
            overlaps[:, hole] = 0
    return rows


def tally(pictures: Iterable[tuple[Floats, Floats]], min_iou: float) -> str:
    """`pictures` gives the boxes found and the true ones."""
    n = Counter[str]()
    for found, true in pictures:
        hits, intact = len(matched(found, true, min_iou)), not len(true)
        n.update(holes=len(true), hits=hits, false=len(found) - hits)
        n.update(intact=intact, alarms=intact and len(found) > 0)
    return (
        f"at IoU {min_iou}, {n['hits']} of {n['holes']} holes found "
        f"({100 - 100 * n['hits'] / n['holes']:.1f}% missed), {n['false']} false boxes, "
        f"alarms on {n['alarms']} of {n['intact']} pictures with no hole"
    )


def score_real(detector: Detector, folder: Path) -> None:
    pictures = []
    for sample in read_dataset(folder).test:
        rgb = read_picture(sample.path)
        pictures.append((detector.detect(RgbFrame(rgb)).xyxy, sample.xyxy * (size_of(rgb) * 2)))
    print(f"  {tally(pictures, 0.3)}")


def score_simulated(detector: Detector, stills: Sequence[Still]) -> list[Floats]:
    """Gives each picture's boxes at the bundle's threshold."""
    manifest, truth = detector.manifest, [boxes_of(still) for still in stills]
    faint = [detector.detect(RgbFrame(still.rgb), LOWEST_SCORE) for still in stills]
    shares = [Detections(one.xyxy / (SIZE * 2), one.class_scores) for one in faint]
    samples = [Sample(Path(), true / (SIZE * 2), np.zeros(len(true), int)) for true in truth]
    scores = score_found(shares, samples, manifest.classes, manifest.thresholds.score).scores
    found = [one.xyxy[one.score >= manifest.thresholds.score] for one in faint]
    print(f"  AP50 {scores.map50:.1f}; {tally(zip(found, truth, strict=True), 0.5)}")
    holes, hits = Counter[str](), Counter[str]()
    for still, boxes, true in zip(stills, found, truth, strict=True):
        holes.update(still.kinds)
        hits.update(still.kinds[hole] for hole in matched(boxes, true, 0.5))
    print("  " + ", ".join(f"{hits[kind]} of {holes[kind]} {kind}s" for kind in sorted(holes)))
    return found


def score_outlines(stills: Sequence[Still], found: Sequence[Floats]) -> None:
    fits, errors = [], []
    for still, boxes in zip(stills[:OUTLINED_PICTURES], found, strict=False):
        for hole, row in matched(boxes, boxes_of(still), 0.5).items():
            portrait = portray(RgbFrame(still.rgb), boxes[row], "damage", None)
            shapes = portrait.outline, ellipse(boxes[row])
            fits.append([_mask_iou(shape, still.outlines[hole]) for shape in shapes])
            errors += [abs(portrait.meshes / still.meshes[hole] - 1)] if portrait.meshes else []
    own, plain = np.mean(fits, axis=0)
    print(
        f"  {len(fits)} outlines: mean IoU {own:.2f}, against {plain:.2f} for the box's ellipse; "
        f"{len(errors)} sized, median error {100 * np.median(errors):.0f}%"
    )


def _mask_iou(*polygons: Floats) -> float:
    a, b = (
        cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [np.rint(one).astype(np.int32)], (1,))
        for one in polygons
    )
    return cv2.countNonZero(cv2.min(a, b)) / cv2.countNonZero(cv2.max(a, b))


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
    parser.add_argument("--speed", action="store_true", help="Only time the detector.")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    numbers = range(0 if args.real or args.speed else args.pictures)
    stills = [draw_still(np.random.default_rng([args.seed, n]), SIZE) for n in numbers]
    for name in args.models:
        model = bundle.load(name)
        detector = Detector.from_bundle(model)
        once = Detector(msgspec.structs.replace(model.manifest, tiling=None), Int8Network(model))
        print(name, flush=True)
        if args.speed:
            frame = RgbFrame(Dive(args.seed, 6, (1280, 720)).draw(0))
            print(f"  CPU time for a 720p frame: {cost_ms(detector, frame):.1f} ms; "
                  f"one look {cost_ms(once, frame):.1f} ms")  # fmt: skip
        elif args.real:
            score_real(detector, args.real)
        else:
            score_outlines(stills, score_simulated(detector, stills))
            print("  one look, with no tiling:")
            score_simulated(once, stills)


if __name__ == "__main__":
    main()
