"""Outlines of shrimp and keypoints of prawns: train with `haulcam train`, and score on test."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

OPTIONS = {
    "shrimp-masks": [],
    "prawn-keypoints": [
        *("--points", "carapace,eyes,rostrum,tail"),
        *("--measure", "total_length=rostrum,tail"),
        *("--measure", "carapace_length=eyes,carapace"),
    ],
}


def haulcam(*arguments: object) -> str:
    command = [sys.executable, "-m", "haulcam", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to training.")
    parser.add_argument("dataset", type=Path, help=f"the folder {' or '.join(OPTIONS)}")
    parser.add_argument("model", type=Path, help="the bundle to score; trained if it is missing")
    arguments, more = parser.parse_known_args()
    dataset, model = arguments.dataset, arguments.model
    if not model.exists():
        print(haulcam("train", dataset, "--out", model, *OPTIONS[dataset.name], *more), end="")
    scores = json.loads(haulcam("evaluate", model, dataset, "--split", "test", "--json"))
    print(f"boxes: mAP50 {scores['mAP50']}, recall {scores['recall']}")
    for name, values in {"masks": scores.get("masks"), **scores["measurements"]}.items():
        if values:
            print(f"{name}: {values}")


if __name__ == "__main__":
    main()
