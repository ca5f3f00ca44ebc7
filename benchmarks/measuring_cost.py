"""What measuring adds to the CPU time of counting a video.

python -m benchmarks.measuring_cost VIDEO STAGED.haulcam [MORE.haulcam ...]

The stages of these bundles are put behind the starter's detector. One that was trained on other
species runs on all of its classes.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
from msgspec.structs import replace

from device.calibration.fit import Ruler, fit_rulers
from device.detector import Detector
from device.measuring.measurer import Measurer
from device.pipeline import Pipeline
from device.tally import Tally
from device.video import Video
from haulcam import bundle
from haulcam.settings import Counting
from haulcam.stages import AnyStage, Points, stage_name


def behind_starter(staged: list[bundle.Bundle]) -> bundle.Bundle:
    starter = bundle.load(bundle.DEFAULT_MODEL)
    classes = starter.manifest.classes

    def for_all(stage: AnyStage) -> AnyStage:
        if set(stage.classes) <= set(classes):
            return stage
        if isinstance(stage, Points):
            named = [replace(one, classes=classes) for one in stage.measurements]
            stage = replace(stage, measurements=named)
        return replace(stage, classes=classes)

    stages = [for_all(stage) for one in staged for stage in one.manifest.stages]
    files = {stage.file: one.files[stage.file] for one in staged for stage in one.manifest.stages}
    return bundle.Bundle.pack(replace(starter.manifest, stages=stages), starter.files | files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("staged", nargs="+")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    model = behind_starter([bundle.load(path) for path in options.staged])
    with Video(options.video) as video:
        size = next(iter(video)).size
    calibration = fit_rulers([Ruler(0, 0, size[0], 0, 700)], size).calibration
    pipelines = [
        Pipeline(Detector.from_bundle(model), Counting(), measurer)
        for measurer in (None, Measurer(model, calibration))
    ]
    tallies = [Tally(dict.fromkeys(model.manifest.classes, 0)) for _ in pipelines]
    spent_s, began_s = [0.0, 0.0], time.process_time()
    with Video(options.video, pipelines[0].max_gap_s) as video:
        # Each frame goes to both, in turns, so that a noisy machine treats them alike.
        for number, frame in enumerate(video):
            for which in (number % 2, 1 - number % 2):
                before_s = time.process_time()
                tallies[which].add(pipelines[which].step(frame))
                spent_s[which] += time.process_time() - before_s
    counting_s = time.process_time() - began_s - spent_s[1]
    for tally, pipeline in zip(tallies, pipelines, strict=True):
        tally.add(pipeline.finish())
    assert tallies[0].counts == tallies[1].counts
    added_s, stages = spent_s[1] - spent_s[0], ", ".join(map(stage_name, model.manifest.stages))
    print(f"Decoding and counting {tallies[0].counts}: {counting_s:.2f} s")
    print(f"Measuring with {stages} adds {added_s:.2f} s: {added_s / counting_s:.1%}")
    found = (one.traits for one in tallies[1].animals if one.traits)
    print(dict(Counter("measured" if one.lengths_mm else one.not_measured for one in found)))


if __name__ == "__main__":
    main()
