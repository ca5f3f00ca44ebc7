"""Sexing crabs that training never saw, by cross-validation, beside a colour-only baseline."""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from device.cropping import window
from device.detector import Detector
from device.examiner import Examiner
from device.frame import RgbFrame
from device.pictures import read_picture
from device.readings import Reading, decide
from haulcam import bundle
from haulcam.arrays import Floats
from haulcam.stages import Attribute
from trainer.commands.train import train
from trainer.stages import checks, folders
from trainer.stages.specimens import Specimen


def trained_on(specimens: list[Specimen], work: Path) -> bundle.Bundle:
    """What `haulcam train`, with no options, makes of a folder that holds only these pictures."""
    model = work / "sex.haulcam"
    if not model.exists():
        for one in specimens:
            link = work / "pictures" / one.path.parent.name / one.path.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(one.path.resolve())
        train.main([str(work / "pictures"), "--out", str(model)], standalone_mode=False)
    return bundle.load(model)


def colours(one: Specimen, stage: Attribute) -> Floats:
    """A histogram of hue and saturation over the same crop, which keeps nothing of shape."""
    frame = RgbFrame(read_picture(one.path))
    hsv = cv2.cvtColor(frame.cut(window(one.xyxy * (frame.size * 2), stage), 64), cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1], None, [18, 4], [0, 180, 0, 256]).ravel()
    return np.append(np.sqrt(counts / counts.sum()), 1)


def by_colour(known: list[Specimen], held: list[Specimen], stage: Attribute) -> list[Reading]:
    """Logistic regression, by Newton's method, with both sexes weighted alike."""
    x, new = (np.array([colours(one, stage) for one in part]) for part in (known, held))
    male = np.array([one.attributes["sex"] == "male" for one in known])
    weights, w = np.where(male, 0.5 / male.mean(), 0.5 / (~male).mean()), np.zeros(x.shape[1])
    for _ in range(20):
        p = 1 / (1 + np.exp(-x @ w))
        curvature = (x.T * weights * p * (1 - p)) @ x + np.eye(len(w))
        w -= np.linalg.solve(curvature, x.T @ (weights * (p - male)) + w)
    return [Reading(chances={"sex": np.array([1 - p, p])}) for p in 1 / (1 + np.exp(-new @ w))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="the folders `female` and `male`")
    parser.add_argument("work", type=Path, help="a folder for the models; finished ones are reused")
    parser.add_argument("--folds", type=int, default=6)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    detector = Detector.from_bundle(bundle.load(bundle.DEFAULT_MODEL))
    pictures = folders.read_sorted(arguments.dataset)["train"]
    everyone = folders.find_specimens(pictures, "sex", detector)
    parts = folders.split_by_animal(everyone, "sex", arguments.folds)
    results: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for number, held in enumerate(parts):
        known = [one for part in parts if part is not held for one in part]
        model = trained_on(known, arguments.work / f"fold-{number}")
        (stage,) = model.manifest.stages
        assert isinstance(stage, Attribute)
        forced = replace(stage, least_confidence=0)
        seen = [reading for reading, _ in checks.read_all(Examiner(model), stage, held)]
        for animal in dict.fromkeys(one.animal for one in held):
            own = [r for r, one in zip(seen, held, strict=True) if one.animal == animal]
            likeliest, confidence = decide(forced, own)
            print(f"{animal}: {likeliest} at {confidence:.2f}, so {decide(stage, own).value}")
        singly = [one._replace(animal=str(one.path)) for one in held]
        for way, readings in (("network", seen), ("colour only", by_colour(known, held, stage))):
            for unit, specimens in (("animal", held), ("picture", singly)):
                for rule, judge in (("", stage), (", made to answer", forced)):
                    answers = checks.answers_by_animal(judge, specimens, readings)
                    results[f"{way}, by {unit}{rule}"] += answers
    for way, answers in results.items():
        print(f"{way}: {checks.score_answers(answers)}")


if __name__ == "__main__":
    main()
