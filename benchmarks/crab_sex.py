"""Sexing crabs that training never saw, by cross-validation, beside a colour-only baseline."""

import argparse
import logging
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
from trainer.commands.train import train
from trainer.stages import checks, folders
from trainer.stages.specimens import Specimen


def trained_on(specimens: list[Specimen], work: Path, epochs: float) -> bundle.Bundle:
    """What `haulcam train` makes of a folder that holds only these pictures."""
    model = work / "sex.haulcam"
    if not model.exists():
        for one in specimens:
            link = work / "pictures" / one.path.parent.name / one.path.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(one.path.resolve())
        arguments = [work / "pictures", "--out", model, "--epochs", epochs]
        train.main(list(map(str, arguments)), standalone_mode=False)
    return bundle.load(model)


def read(model: bundle.Bundle, specimens: list[Specimen], grey: bool) -> list[Reading]:
    examiner, readings = Examiner(model), []
    for one in specimens:
        rgb = read_picture(one.path)
        if grey:
            rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        frame = RgbFrame(rgb)
        xyxy = one.xyxy * (frame.size * 2)
        readings.append(examiner.examine(frame, xyxy, examiner.stages[0].classes[0]))
    return readings


def colours(one: Specimen, model: bundle.Bundle) -> np.ndarray:
    """A histogram of hue and saturation over the same crop, which keeps nothing of shape."""
    frame = RgbFrame(read_picture(one.path))
    crop = frame.cut(window(one.xyxy * (frame.size * 2), model.manifest.stages[0]), 64)
    hsv = cv2.cvtColor(crop, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1], None, [18, 4], [0, 180, 0, 256]).ravel()
    return np.append(np.sqrt(counts / counts.sum()), 1)


def by_colour(known: list[Specimen], held: list[Specimen], model: bundle.Bundle) -> list[Reading]:
    """Logistic regression, by Newton's method, with both sexes weighted alike."""
    x, new = (np.array([colours(one, model) for one in part]) for part in (known, held))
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
    parser.add_argument("--epochs", type=float, default=20)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    detector = Detector.from_bundle(bundle.load(bundle.DEFAULT_MODEL))
    everyone = folders.find_specimens(
        folders.read_sorted(arguments.dataset)["train"], "sex", detector
    )
    parts = folders.split_by_animal(everyone, "sex", arguments.folds)
    results: dict[str, list[tuple[str, str]]] = {}
    for number, held in enumerate(parts):
        known = [one for part in parts if part is not held for one in part]
        model = trained_on(known, arguments.work / f"fold-{number}", arguments.epochs)
        (stage,) = model.manifest.stages
        ways = {
            "network": read(model, held, grey=False),
            "network, grey pictures": read(model, held, grey=True),
            "colour only": by_colour(known, held, model),
        }
        for way, readings in ways.items():
            for unit, key in (("animal", "animal"), ("picture", "path")):
                names = [str(getattr(one, key)) for one in held]
                for name, truth in {
                    n: o.attributes["sex"] for n, o in zip(names, held, strict=True)
                }.items():
                    own = [r for r, other in zip(readings, names, strict=True) if other == name]
                    answer = decide(stage, own)
                    results.setdefault(f"{way}, by {unit}", []).append((truth, answer.value))
                    forced = decide(replace(stage, least_confidence=0), own).value
                    results.setdefault(f"{way}, by {unit}, made to answer", []).append(
                        (truth, forced)
                    )
                    if (way, unit) == ("network", "animal"):
                        print(f"{name}: {forced} {answer.confidence:.2f}, so {answer.value}")
    for way, answers in results.items():
        print(f"{way}: {checks.score_answers(answers)}")


if __name__ == "__main__":
    main()
