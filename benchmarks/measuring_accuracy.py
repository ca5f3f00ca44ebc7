"""From drawn video to millimetres and sex, through the detector, tracker, stages and hands.

python -m benchmarks.measuring_accuracy STAGED.haulcam [--animals 60]

STAGED is trained on drawn animals, as at the top of docs/stages.md.
"""

import argparse
from collections import Counter, defaultdict
from math import dist

import cv2
import numpy as np

from device.calibration.fit import Ruler, fit_rulers
from device.cropping import mapped
from device.detector import Detector
from device.measuring.measurer import Measurer
from device.pipeline import Passage, Pipeline
from device.shapes import path_length
from device.simulator.canvas import placement
from device.simulator.scene import Actor, Scene
from device.simulator.scripts import table
from haulcam import bundle
from haulcam.records import SEX, Traits
from haulcam.settings import Counting
from haulcam.stages import UNKNOWN, Points

ANIMALS_A_SCENE = 10


def examined(model: bundle.Bundle, scene: Scene) -> list[tuple[Actor, Traits]]:
    """With a millimetre to the pixel. A track is the animal that was most often nearest to it."""
    calibration = fit_rulers([Ruler(0, 0, 500, 0, 500)], scene.size).calibration
    pipeline = Pipeline(Detector.from_bundle(model), Counting(), Measurer(model, calibration))
    events, votes = [], defaultdict(Counter)
    for frame in scene:
        events += pipeline.step(frame)
        poses = {n: one.pose(frame.time_s) for n, one in enumerate(scene.actors) if one.species}
        if places := {number: pose[0] for number, pose in poses.items() if pose}:
            for track in pipeline.tracks:
                gaps = {number: dist(xy, track.last[:2]) for number, xy in places.items()}
                votes[track.number][min(gaps, key=gaps.get)] += 1
    return [
        (scene.actors[votes[event.track].most_common(1)[0][0]], event.traits)
        for event in events + pipeline.finish()
        if isinstance(event, Passage) and event.traits and votes[event.track]
    ]


def true_mm(actor: Actor, names: list[str]) -> float:
    points = np.array([actor.anatomy.points[name] for name in names])
    return path_length(mapped(points, placement(actor.sprite, (0, 0), actor.length_px, 0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("staged")
    parser.add_argument("--animals", type=int, default=60)
    parser.add_argument("--seed", type=int, default=300)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    model = bundle.load(options.staged)
    (stage,) = (one for one in model.manifest.stages if isinstance(one, Points))
    seeds = range(options.seed, options.seed + options.animals // ANIMALS_A_SCENE)
    found = [pair for seed in seeds for pair in examined(model, table(seed, ANIMALS_A_SCENE))]
    print(f"{len(found)} counted, of {len(seeds) * ANIMALS_A_SCENE}")
    for one in stage.measurements:
        mine = [(actor, traits) for actor, traits in found if actor.species in one.classes]
        errors = [
            abs(traits.lengths_mm[one.name] / true_mm(actor, one.points) - 1)
            for actor, traits in mine
            if one.name in traits.lengths_mm
        ]
        reasons = Counter(t.not_measured for _, t in mine if one.name not in t.lengths_mm)
        print(f"{one.name}: {len(errors)} of {len(mine)} measured; not measured: {dict(reasons)}")
        if errors:
            print(f"    median error {np.median(errors):.1%}, worst {max(errors):.1%}")
    verdicts = Counter(
        UNKNOWN if traits.sex == UNKNOWN else "right" if traits.sex == true else "wrong"
        for actor, traits in found
        if (true := actor.anatomy.attributes.get(SEX))
    )
    print(f"sex: {dict(verdicts)}")


if __name__ == "__main__":
    main()
