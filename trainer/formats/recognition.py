"""Telling a data set's format from its files."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Raw

from haulcam.errors import HaulcamError
from trainer.formats.coco import read_coco
from trainer.formats.createml import read_createml
from trainer.formats.cvat import read_cvat
from trainer.formats.labelme import read_labelme
from trainer.formats.parsing import Json, read_xml
from trainer.formats.problems import Problems
from trainer.formats.reading import Reading
from trainer.formats.tree import Tree
from trainer.formats.voc import read_voc
from trainer.formats.yolo import read_yolo
from trainer.formats.yolo_config import CONFIG_SUFFIXES, configs_in, is_config

Reader = Callable[[Tree, Sequence[Path]], Reading]

READERS: list[Reader] = [read_labelme, read_coco, read_cvat, read_voc, read_createml]
"""Those that can say most come first."""


class NoLabelsError(HaulcamError):
    """The folder has no label file of any format."""


def read_any(tree: Tree, classes: list[str] | None) -> Reading:
    """Read the one format that is there, or the richest of several that agree."""
    config = _config(tree)
    yolo = []
    if config or (tree.path == tree.folder and tree.pictures):
        yolo = [read_yolo(tree, config, classes)]
        if config and config.parent == tree.folder and (yolo[0].pages or config == tree.path):
            return yolo[0]
    unreadable = Problems()
    files: dict[Reader | None, list[Path]] = defaultdict(list)
    for file in [*tree.labels(".json"), *tree.labels(".xml")]:
        with unreadable.at(file):
            files[_reader(file)].append(file)
    readings = [reader(tree, files[reader]) for reader in READERS if reader in files]
    readings += [one for one in yolo if one.pages or one.problems.faults]
    if not readings:
        unreadable.raise_first_fault()
        raise _nothing_in(tree)
    best, *others = [one for one in readings if one.pages] or readings[:1]
    for other in others:
        if _census(other) != _census(best):
            a, b = (f"{r.format} ({_example(r)})" for r in (best, other))
            raise HaulcamError(
                f"{tree.path}: holds labels in {a} and in {b}, which differ; "
                "name the folder or file of one, or move the other away"
            )
    for other in readings:
        if other is not best and other not in others:
            for problem in [*other.problems.faults, *other.problems.warnings][:1]:
                message = f"{other.format} labels are not used: {problem.message}"
                best.problems.warn(Path(problem.file), problem.line, message)
    best.problems.faults[:0] = unreadable.faults
    return best


def _config(tree: Tree) -> Path | None:
    if tree.path != tree.folder:
        return tree.path if tree.path.suffix.lower() in CONFIG_SUFFIXES else None
    found = configs_in(tree, tree.folder)
    if not found:  # an archive often unpacks into a folder of its own
        below = [file for suffix in CONFIG_SUFFIXES for file in tree.labels(suffix)]
        folders = {f.parent for f in below if f.is_relative_to(tree.folder) and is_config(f)}
        found = [file for folder in sorted(folders) for file in configs_in(tree, folder)]
    if len(found) > 1:
        raise HaulcamError(f"{tree.path}: holds several data sets; name {found[0]} or {found[1]}")
    return found[0] if found else None


def _reader(file: Path) -> Reader | None:
    """By the file's first bytes where they tell, since there may be thousands of large ones."""
    with file.open("rb") as stream:
        first = stream.read(2048)
    head = first.decode(json.detect_encoding(first), "replace").strip()
    if not head:
        return None
    if file.suffix.lower() == ".xml":
        start = re.match(r"(?:<\?xml[^>]*>\s*)?<(annotations?)[\s>]", head)
        tag = start[1] if start else read_xml(file).tag
        return {"annotation": read_voc, "annotations": read_cvat}.get(tag)
    if head.startswith("["):
        return read_createml if '"coordinates"' in head or '"annotations"' in head else None
    if re.search(r'"shapes"\s*:\s*\[', head):
        return read_labelme
    keys = Json(file, dict[str, Raw]).value
    if "shapes" in keys:
        return read_labelme
    return read_coco if "images" in keys or "annotations" in keys else None


def _census(reading: Reading) -> Counter[tuple[Path, str]]:
    pages = reading.pages.values()
    return Counter((p.picture, label.name) for p in pages for label in p.labels if not label.crowd)


def _example(reading: Reading) -> Path:
    return next(iter(reading.pages.values())).file


def _nothing_in(tree: Tree) -> HaulcamError:
    formats = "YOLO, COCO, Pascal VOC, LabelMe, CVAT or Create ML"
    if tree.path != tree.folder:
        return HaulcamError(f"{tree.path}: not a data set's folder, or a label file in {formats}")
    if tracks := [file for file in tree.labels(".txt") if file.name == "gt.txt"]:
        return HaulcamError(f"{tracks[0]}: MOT tracks are not read; export them as {formats}")
    if not tree.pictures:
        return HaulcamError(f"{tree.path}: no pictures here")
    return NoLabelsError(f"{tree.path}: no label file in {formats} matches these pictures")
