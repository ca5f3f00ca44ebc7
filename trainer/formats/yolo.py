"""Reading data sets in YOLO form: `data.yaml`, and a text file of objects for each picture."""

import logging
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from device.pictures import find_pictures
from haulcam.errors import HaulcamError
from trainer.dataset import Dataset, Detail, Sample

log = logging.getLogger(__name__)

SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
SLACK = 0.05
"""How far past the picture a coordinate may lie, since labelling tools overshoot a little."""


def read_yolo(path: Path, classes: list[str] | None = None) -> Dataset:
    """Read a data set, given its folder, its YAML file, or the folder of one split.

    `classes` names the classes of a bare folder of pictures and labels, which has no YAML.
    """
    if not path.exists():
        raise HaulcamError(f"{path}: no such data set")
    folders = [path, *path.resolve().parents[:2]]
    configs = [path] if path.is_file() else [c for folder in folders for c in _configs(folder)]
    if not configs:
        if classes is None:
            raise HaulcamError(f"{path}: no data.yaml here to name the classes")
        return Dataset(classes, test=_read_split([path], len(classes), (0, 0)))
    file = configs[0]
    config = _read_config(file)
    names = _class_names(config, file)
    count, width = (int(n) for n in config.get("kpt_shape") or [0, 0])
    shape = count, width
    points = config.get("kpt_names") or [str(n + 1) for n in range(count)]
    points = next(iter(points.values())) if isinstance(points, dict) else points
    entries = {SPLIT_KEYS[key]: config[key] for key in SPLIT_KEYS if config.get(key)}
    if path.is_file() or file.parent == path:
        splits = {
            split: [_locate(file, one) for one in (entry if isinstance(entry, list) else [entry])]
            for split, entry in entries.items()
        }
    else:
        parts = path.resolve().relative_to(file.parent).parts
        splits = {next((SPLIT_KEYS[p] for p in parts if p in SPLIT_KEYS), "train"): [path]}
    if not splits:
        raise HaulcamError(f"{file}: names no train, val or test folder")
    samples = {split: _read_split(where, len(names), shape) for split, where in splits.items()}
    return Dataset(names, **samples, keypoint_names=points)


def _configs(folder: Path) -> list[Path]:
    names = ("data.yaml", "data.yml", "dataset.yaml")
    return [folder / name for name in names if (folder / name).is_file()]


def _read_config(file: Path) -> dict[str, Any]:
    try:
        # The base loader keeps every value as text, so a class named `no` stays one.
        config = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise HaulcamError(f"{file}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(config, dict):
        raise HaulcamError(f"{file}: expected keys such as `train` and `names`")
    return {key: value for key, value in config.items() if value not in ("null", "~")}


def _class_names(config: dict[str, Any], file: Path) -> list[str]:
    names = config.get("names")
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not (isinstance(names, list) and names and all(n and isinstance(n, str) for n in names)):
        raise HaulcamError(f"{file}: `names` must list the classes, numbered from 0 with no gap")
    if len(set(names)) < len(names):
        raise HaulcamError(f"{file}: `names` lists a class twice")
    return [name.strip() for name in names]


def _locate(file: Path, entry: object) -> Path:
    """Find a split's folder. Paths written on another computer are matched by their ending."""
    parts = PureWindowsPath(str(entry)).parts
    local = [part for part in parts if part != ".." and "\\" not in part]
    candidates = [file.parent.joinpath(*local[skip:]) for skip in range(len(local))]
    for folder in [*candidates[:1], file.parent / str(entry), *candidates[1:]]:
        # A bare `images` would swallow every split, so it must have been asked for as such.
        if folder.is_dir() and (folder != file.parent / "images" or len(local) == 1):
            return folder
    raise HaulcamError(f"{file}: cannot find the folder {entry}")


def _read_split(folders: list[Path], classes: int, shape: tuple[int, int]) -> list[Sample]:
    pictures = [picture for folder in folders for picture in find_pictures(folder)]
    if not pictures:
        raise HaulcamError(f"{folders[0]}: no pictures here")
    labels = [_label_file(picture) for picture in pictures]
    if not any(labels):
        raise HaulcamError(f"{folders[0]}: no label file matches any of these pictures")
    if missing := labels.count(None):
        log.warning("%s: %d pictures have no label file and count as empty", folders[0], missing)
    samples = []
    for picture, label in zip(pictures, labels, strict=True):
        found = _read_labels(label, classes, shape) if label else []
        rows = np.reshape([row for row, _ in found], (-1, 5))
        details = tuple(detail for _, detail in found)
        if not any(one.outline or one.keypoints is not None for one in details):
            details = ()
        samples.append(Sample(picture, rows[:, 1:], rows[:, 0].astype(int), details))
    return samples


def _label_file(picture: Path) -> Path | None:
    head, found, tail = picture.absolute().as_posix().rpartition("/images/")
    places = [Path(f"{head}/labels/{tail}"), picture] if found else [picture]
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def _read_labels(
    file: Path, classes: int, shape: tuple[int, int]
) -> list[tuple[list[float], Detail]]:
    rows = []
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            (_, left, top, right, bottom), _ = row = _parse_object(line, classes, shape)
        except ValueError as error:
            raise HaulcamError(f"{file}, line {number}: {error}") from error
        if right > left and bottom > top:
            rows.append(row)
        else:  # labelling tools save a stray click as a box
            log.warning("%s, line %d: left out a box with no area in the picture", file, number)
    return rows


def _parse_object(line: str, classes: int, shape: tuple[int, int]) -> tuple[list[float], Detail]:
    """The class and corners of a box, a box with keypoints, or a polygon."""
    class_id, *values = map(float, line.split())
    if class_id not in range(classes):
        raise ValueError(f"class {class_id:g} is not one of the {classes} that are named")
    detail = Detail()
    if len(values) in (4, 4 + shape[0] * shape[1]):
        if len(values) > 4:
            points = np.reshape(values[4:], shape)
            points[(points[:, 2] == 0) if shape[1] == 3 else (points <= 0).all(axis=1)] = np.nan
            detail = Detail(keypoints=points[:, :2])
        x, y, width, height = values = values[:4]
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    elif len(values) >= 6 and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
        detail = Detail((np.reshape(values, (-1, 2)).clip(0, 1),))
    else:
        raise ValueError("expected a class and then a box (x y width height) or a polygon")
    if not all(abs(value) <= 1 + SLACK for value in values):
        raise ValueError("coordinates must be fractions of the picture, from 0 to 1")
    corners = [min(max(value, 0), 1) for value in (min(xs), min(ys), max(xs), max(ys))]
    return [class_id, *corners], detail
