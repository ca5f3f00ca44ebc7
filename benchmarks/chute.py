"""Counts of a chute video, as filmed and turned, mirrored or dimmed."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from device.detector import Detector
from device.frame import RgbFrame
from device.pipeline import Passage, Pipeline
from device.video import Video
from haulcam import bundle
from haulcam.arrays import Pixels
from haulcam.settings import Counting

CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "as filmed": lambda rgb: rgb,
    "turned 90": lambda rgb: cv2.rotate(rgb, cv2.ROTATE_90_CLOCKWISE),
    "turned 180": lambda rgb: cv2.rotate(rgb, cv2.ROTATE_180),
    "turned 270": lambda rgb: cv2.rotate(rgb, cv2.ROTATE_90_COUNTERCLOCKWISE),
    "mirrored": lambda rgb: cv2.flip(rgb, 1),
    "dimmed to 60%": lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.6),
    "dimmed to 30%": lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--model", default="fish")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector.from_bundle(bundle.load(arguments.model))
    for path in arguments.videos:
        pipelines = {name: Pipeline(detector, Counting("chute")) for name in CHANGES}
        events = {name: [] for name in CHANGES}
        with Video(path) as video:
            for frame in video:
                rgb = frame.rgb(frame.size)
                for name, change in CHANGES.items():
                    changed = RgbFrame(np.ascontiguousarray(change(rgb)), frame.index, frame.time_s)
                    events[name] += pipelines[name].step(changed)
        counts = {
            name: sum(
                isinstance(e, Passage) and e.counted for e in events[name] + pipeline.finish()
            )
            for name, pipeline in pipelines.items()
        }
        print(path.name, counts)


if __name__ == "__main__":
    main()
