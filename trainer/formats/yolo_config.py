"""The files that describe a YOLO data set: Ultralytics' YAML, and Darknet's data and names."""

import itertools
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, TypeGuard

from trainer.formats.parsing import read_lines, read_yaml
from trainer.formats.problems import LineError, Problems
from trainer.formats.reading import MOST_KEYPOINTS, class_name
from trainer.formats.tree import Tree, split_named
from trainer.formats.yolo_lines import Legend

USUAL_CONFIGS = ("data.yaml", "data.yml", "dataset.yaml", "obj.data")
CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels", "labels.txt", "predefined_classes.txt")


@dataclass(frozen=True)
class Config:
    file: Path
    legend: Legend | None
    entries: list[tuple[str, str]]
    """Each split, with a folder or a list of its pictures, as written."""
    base: str = ""


def configs_in(tree: Tree, folder: Path) -> list[Path]:
    files = tree.listing(folder)
    usual = [files[name] for name in USUAL_CONFIGS if name in files]
    return usual[:1] or [file for file in files.values() if is_config(file)]


def is_config(file: Path) -> bool:
    if file.suffix.lower() not in CONFIG_SUFFIXES or not file.is_file():
        return False
    try:
        keys = (line.lstrip("\"'")[:6].strip(" :=\"'") for _, line in read_lines(file))
        return file.name.lower() in USUAL_CONFIGS or "names" in keys
    except (ValueError, OSError):
        return file.name.lower() in USUAL_CONFIGS


def names_in(tree: Tree, folder: Path) -> Path | None:
    files = tree.listing(folder)
    usual = [files[name] for name in NAME_FILES if name in files]
    return next(
        iter(usual + [file for name, file in files.items() if name.endswith(".names")]), None
    )


def read_names(file: Path) -> Legend:
    """A class on each line."""
    lines = read_lines(file)
    for (before, _), (line, _) in itertools.pairwise(lines):
        if line > before + 1:
            raise LineError("a gap here leaves the later classes' numbers in doubt", before + 1)
    return Legend(_checked([name for _, name in lines]))


def read_config(tree: Tree, file: Path, problems: Problems) -> Config:
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for _, line in read_lines(file))
        values: dict[str, Any] = {key.strip(): value.strip() for key, _, value in pairs}
        names, legend = locate(tree, file, values.get("names", "")), None
        if names and names.is_file():
            with problems.at(names):
                legend = read_names(names)
    else:
        values = read_yaml(file)
        if not isinstance(values, dict):
            raise ValueError("expected keys such as `train` and `names`")
        values = {k.lower(): v for k, v in values.items() if v and v not in ("null", "~", "None")}
        legend = _legend(values, file, problems)
    entries = []
    for key, value in values.items():
        if key.isalpha() and (split := split_named(key)):
            places = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places):
                raise ValueError(f"`{key}` must name a folder, a list of pictures, or several")
            entries += [(split, place) for place in dict.fromkeys(places) if place]
    base = values.get("path")
    return Config(file, legend, entries, base if isinstance(base, str) else "")


def _legend(values: dict[str, Any], file: Path, problems: Problems) -> Legend:
    names = values.get("names")
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not _is_names(names):
        raise ValueError("`names` must list the classes, numbered from 0 with no gap")
    if values.get("nc", str(len(names))) != str(len(names)):
        problems.warn(file, None, f"`nc` is not {len(names)}, the number of `names`")
    shape = values.get("kpt_shape", ["0", "3"])
    if not (
        _is_names(shape) and shape[1:] in (["2"], ["3"])
        and shape[0].isdecimal() and int(shape[0]) <= MOST_KEYPOINTS
    ):  # fmt: skip
        raise ValueError("`kpt_shape` must be the number of keypoints and then 2 or 3")
    count = int(shape[0])
    points = values.get("kpt_names") if count else None
    points = next(iter(points.values())) if isinstance(points, dict) else points
    if points and not (_is_names(points) and len(points) == len(set(points)) == count):
        raise ValueError(f"`kpt_names` must give each of the {count} keypoints a name of its own")
    points = [class_name(name) for name in points or map(str, range(1, count + 1))]
    return Legend(_checked(names), points, int(shape[1]))


def _is_names(value: Any) -> TypeGuard[list[str]]:
    return bool(value) and isinstance(value, list) and all(isinstance(n, str) for n in value)


def _checked(names: list[str]) -> list[str]:
    if not names:
        raise ValueError("names no class")
    # Before any work on them: an alias can repeat one long name many thousand times.
    if len(set(names)) == len(names):
        names = [class_name(name) for name in names]
    if len(set(names)) < len(names):
        raise ValueError("`names` lists a class twice")
    return names


def locate(tree: Tree, file: Path, written: str, base: str = "") -> Path | None:
    """What `file` calls `written`. A path from another computer is matched by its ending."""
    path = PureWindowsPath(written)
    parts = [part for part in path.parts[bool(path.anchor) :] if part != ".."]

    def ending(skip: int) -> Path | None:
        found = tree.descend(file.parent, parts[skip:])
        # A bare `images` would swallow every split, so it must have been asked for as such.
        around = [*parts[:skip][-1:], *tree.listing(found)] if skip and found else []
        return None if found and found.is_dir() and any(map(split_named, around)) else found

    def literal(*pieces: str) -> Path | None:
        whole = PureWindowsPath(file.parent, *pieces)
        return None if whole.drive else tree.descend(Path(file.anchor), whole.parts[1:])

    if not written.strip():
        return None
    tails = PureWindowsPath(base).parts[-2:]
    return (
        ending(0)
        or literal(base, written)
        or literal(written)
        or next(filter(None, (literal(*tails[n:], written) for n in range(len(tails)))), None)
        or next(filter(None, map(ending, range(max(1, len(parts) - 8), len(parts)))), None)
    )
