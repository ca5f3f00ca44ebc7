"""Pictures sorted into folders by one attribute, such as `female/` and `male/`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from device.detector import Detector
from device.frame import RgbFrame
from device.pictures import find_pictures, read_picture
from haulcam.detections import area
from haulcam.errors import HaulcamError
from haulcam.stages import UNKNOWN
from trainer import lookalikes
from trainer.dataset import Detail, Sample
from trainer.stages.specimens import Specimen, spelling

SPLITS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
LABEL_SUFFIXES = frozenset({".json", ".xml", ".yaml", ".yml", ".data"})

Sorted = dict[Path, list[Path]]
"""The pictures in each value's folder."""


def read_sorted(folder: Path) -> dict[str, Sorted]:
    """The value folders of each split; empty if this is some other kind of data set."""
    if not folder.is_dir() or _has_labels(folder):
        return {}
    parts = _subfolders(folder)
    splits = {
        SPLITS[p.name.casefold()]: _subfolders(p) for p in parts if p.name.casefold() in SPLITS
    }
    splits = splits or {"train": parts}
    if any(part.name.casefold() == "images" for parts in splits.values() for part in parts):
        return {}
    return {split: parts for split, parts in splits.items() if parts}


def values_of(folders: Sorted, attribute: str) -> set[str]:
    return {spelling(attribute, folder.name) for folder in folders} - {UNKNOWN}


def find_specimens(folders: Sorted, attribute: str, detector: Detector) -> list[Specimen]:
    """Box the animal in each picture as a unit would. The class is empty where none is found."""
    found = []
    for folder, pictures in folders.items():
        if spelling(attribute, folder.name) == UNKNOWN:
            continue
        detail = Detail(attributes={attribute: folder.name})
        for path, animal in zip(pictures, _animals(folder, pictures), strict=True):
            frame = RgbFrame(read_picture(path))
            boxes = detector.detect(frame)
            xyxy, class_name = np.array([0.0, 0.0, 1.0, 1.0]), ""
            if len(boxes):  # the picture was taken of the largest
                best = area(boxes.xyxy).argmax()
                xyxy = boxes.xyxy[best] / (frame.size * 2)
                class_name = detector.manifest.classes[boxes.class_id[best]]
            found.append(Specimen(path, xyxy, class_name, detail, f"{folder.name}/{animal}"))
    return found


def split_by_animal(
    specimens: Sequence[Specimen], attribute: str, parts: int
) -> list[list[Specimen]]:
    """Deal whole animals into `parts`, each value in turn, so that every part has some of each."""
    animals = sorted({(one.attributes[attribute], one.animal) for one in specimens})
    order = np.random.default_rng(0).permutation(len(animals))
    shuffled = sorted((animals[n] for n in order), key=lambda animal: animal[0])
    part = {animal: number % parts for number, (_, animal) in enumerate(shuffled)}
    return [[one for one in specimens if part[one.animal] == n] for n in range(parts)]


def attribute_of(folders: Sorted, name: str | None, where: Path) -> str:
    if name:
        return name.strip().casefold()
    if values_of(folders, "sex") <= {"female", "male"}:
        return "sex"
    names = ", ".join(folder.name for folder in list(folders)[:4])
    raise HaulcamError(
        f"{where}: no label files here; if its folders ({names}) are the values of an attribute, "
        "name it with --attribute"
    )


def _animals(folder: Path, pictures: list[Path]) -> list[str]:
    """An animal is a subfolder, or a name with a digit before `_`, or else a run of look-alikes."""

    def named(path: Path) -> str | None:
        if path.parent != folder:
            return path.relative_to(folder).parts[0]
        name, joined, _ = path.stem.partition("_")
        return name.casefold() if joined and any(map(str.isdigit, name)) else None

    names = {path: name for path in pictures if (name := named(path))}
    if rest := [path for path in pictures if path not in names]:
        samples = [Sample(path, np.empty((0, 4)), np.empty(0, int)) for path in rest]
        groups = lookalikes.groups(lookalikes.signatures(samples))
        names |= {path: rest[group].name for path, group in zip(rest, groups, strict=True)}
    return [names[path] for path in pictures]


def _subfolders(folder: Path) -> Sorted:
    parts = (p for p in sorted(folder.iterdir()) if p.is_dir() and p.name[0] not in "._")
    return {part: pictures for part in parts if (pictures := find_pictures(part))}


def _has_labels(folder: Path) -> bool:
    """A text file at the top is a read-me; one further down labels a picture."""
    return any(
        path.suffix.lower() in LABEL_SUFFIXES
        or (path.suffix.lower() == ".txt" and path.parent != folder)
        for path in folder.rglob("[!.]*")
    )
