"""A bundle's mAP on a test split, beside that of the float checkpoint it was made from."""

import argparse
import dataclasses
from pathlib import Path

import msgspec

from device.detector import Detector
from haulcam import bundle
from trainer import checkpoint
from trainer.box_scores import score_boxes
from trainer.design import Note
from trainer.formats import read_dataset
from trainer.plan import make_plan


def float_detector(path: Path) -> Detector:
    from trainer.recipe import FloatDetector

    note = msgspec.json.decode(checkpoint.read_note(path), type=Note)
    plan = dataclasses.replace(make_plan(note.request), design=note.design)
    detector = FloatDetector(plan, "float")
    checkpoint.load_network(path, detector.model)
    return detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--checkpoint", type=Path, help="the .npz file that training left")
    arguments = parser.parse_args()
    model = bundle.load(arguments.model)
    test = read_dataset(arguments.dataset).relabelled(model.manifest.classes).test
    detectors = {"int8": Detector.from_bundle(model)}
    if arguments.checkpoint:
        detectors["float"] = float_detector(arguments.checkpoint)
    for name, detector in detectors.items():
        scores = score_boxes(detector, test)
        print(f"{name:6} mAP50 {scores.map50:.1f}   mAP75 {scores.map75:.1f}")


if __name__ == "__main__":
    main()
