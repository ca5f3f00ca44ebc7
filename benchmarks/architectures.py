"""Every network, trained for the same time on one data set and scored in int8 on its test split."""

import argparse
import subprocess
import sys
from pathlib import Path

RUNS = {
    "default": "",
    "default-without-paper": "--without paper",
    "yolov4-tiny-k-means": "--arch yolov4-tiny",
    "yolov4-tiny-stock": "--arch yolov4-tiny --anchors stock",
    "yolov3-tiny": "--arch yolov3-tiny",
    "ssd-small": "--arch ssd-mobilenetv3-small",
    "ssd-large": "--arch ssd-mobilenetv3-large",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path, help="for the bundles; one that is there is kept")
    parser.add_argument("--minutes", default="30", help="for each network")
    parser.add_argument("--size", default="320x192", help="of every network's input")
    parser.add_argument("--teacher", default="crustaceans", help="for YOLO: it is not pretrained")
    parser.add_argument("--only", choices=RUNS, help="train this one, and score nothing")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    dataset = str(arguments.dataset.resolve())

    def haulcam(*words: str) -> None:
        subprocess.run([sys.executable, "-m", "haulcam", *words], cwd=arguments.folder, check=True)

    for name, options in RUNS.items():
        out = f"{name}.haulcam"
        if arguments.only in (None, name) and not (arguments.folder / out).exists():
            teacher = ["--teacher", arguments.teacher] if "yolo" in name else []
            haulcam("train", dataset, "--out", out, "--minutes", arguments.minutes,
                    "--size", arguments.size, *options.split(), *teacher)  # fmt: skip
    if not arguments.only:
        haulcam("evaluate", *(f"{name}.haulcam" for name in RUNS), dataset, "--report", "all.html")


if __name__ == "__main__":
    main()
