"""A bundle's mAP on a test split, beside that of the float checkpoint it was made from."""

import argparse
from pathlib import Path

from device.detector import Detector
from haulcam import bundle
from trainer.box_scores import score_boxes
from trainer.formats import read_dataset


def float_detector(model: bundle.Bundle, checkpoint: Path, stride: int) -> Detector:
    from trainer import network
    from trainer.loop import Training

    manifest = model.manifest
    size = manifest.input.width, manifest.input.height
    weights = network.build(size, stride, len(manifest.classes))
    Training(weights, checkpoint)
    return Detector(manifest, network.FloatNetwork(weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--checkpoint", type=Path, help="the .npz file that training left")
    parser.add_argument("--stride", type=int, default=16, help="the checkpoint's")
    arguments = parser.parse_args()
    model = bundle.load(arguments.model)
    test = read_dataset(arguments.dataset).relabelled(model.manifest.classes).test
    print("int8 ", score_boxes(Detector.from_bundle(model), test))
    if arguments.checkpoint:
        print(
            "float",
            score_boxes(float_detector(model, arguments.checkpoint, arguments.stride), test),
        )


if __name__ == "__main__":
    main()
