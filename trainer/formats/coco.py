"""COCO: one JSON file of pictures, categories and annotations for each split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from haulcam.arrays import Floats
from trainer.formats.parsing import Json, decode
from trainer.formats.reading import UNLABELLED, Label, Page, Reading, attributes_of, class_name
from trainer.formats.shapes import bounds, points_of, trace, unpack_runs
from trainer.formats.tree import Tree, split_within

OTHER_TASKS = ("captions", "image_info", "labels", "panoptic", "stuff")
"""How the files begin that lie beside `instances` and hold no objects to count."""
BACKGROUND = ("_background_", "__background__", "background")

Id = int | float | str


class _File(Struct):
    images: list[Raw]
    categories: list[Raw] = []
    annotations: list[Raw] = []


class _Image(Struct):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: Id
    name: str | int
    supercategory: Any = None
    keypoints: list[str | int] | None = None


class _Runs(Struct):
    counts: list[int] | str
    size: tuple[int, int]


class _Annotation(Struct):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: list[list[float] | float] | _Runs | None = None
    keypoints: list[float] | None = None
    iscrowd: bool | float | None = None
    attributes: dict[str, Any] | list[Any] | None = None


def read_coco(tree: Tree, files: Sequence[Path]) -> Reading:
    reading = Reading("COCO")
    if any(file.name.startswith(("instances", "person_keypoints")) for file in files):
        others = [file for file in files if file.name.startswith(OTHER_TASKS)]
        reading.problems.warn_of_all(others, "not read, as it is for another task than detection")
        files = [file for file in files if file not in others]
    for file in files:
        with reading.problems.at(file):
            _read_file(tree, file, reading)
    return reading


def _read_file(tree: Tree, file: Path, reading: Reading) -> None:
    document, problems = Json(file, _File), reading.problems
    split = split_within(file.stem) or tree.split_of(file)
    categories: dict[str, _Category] = {}
    for line, item in document.numbered(document.value.categories):
        with problems.at(file, line):
            category = decode(item, _Category)
            category.name = class_name(str(category.name))
            category.keypoints = [class_name(str(name)) for name in category.keypoints or []]
            if categories.setdefault(_key(category.id), category).name != category.name:
                raise ValueError(f"two categories have the id {category.id}")
    pages: dict[str, Page | None] = {}
    for line, item in document.numbered(document.value.images):
        with problems.at(file, line):
            image = decode(item, _Image)
            if _key(image.id) in pages:
                raise ValueError(f"two pictures have the id {image.id}")
            pages[_key(image.id)] = None
            if picture := tree.picture_named(file, image.file_name, split):
                size = image.width or 0, image.height or 0
                pages[_key(image.id)] = Page(
                    picture, {split or tree.split_of(picture)}, file, [], size
                )
            else:
                reading.lacks_picture(file, line, image.file_name)
    used = set()
    for place, (line, item) in enumerate(document.numbered(document.value.annotations), 1):
        with problems.at(file, line):
            try:
                one = decode(item, _Annotation)
                if _key(one.image_id) not in pages:
                    raise ValueError(f"no picture has the id {one.image_id}")
                if _key(one.category_id) not in categories:
                    raise ValueError(f"no category has the id {one.category_id}")
                used.add(_key(one.category_id))
                if page := pages[_key(one.image_id)]:
                    page.labels.append(_label(one, categories[_key(one.category_id)], line))
            except ValueError as error:  # the whole file is often one line
                raise ValueError(f"annotation {place}: {error}") from error
    _declare(categories, used, reading)
    for page in filter(None, pages.values()):
        with problems.at(file):
            reading.add(page)


def _key(number: Id) -> str:
    """1, 1.0 and "1" are one id."""
    return str(number).removesuffix(".0")


def _declare(categories: dict[str, _Category], used: set[str], reading: Reading) -> None:
    # Roboflow adds a category that is only the parent of the rest, and others add a background.
    parents = [c.supercategory for c in categories.values() if c.supercategory != c.name]
    dummies = {*BACKGROUND, *(name for name in parents if isinstance(name, str))}
    real = [c for key, c in categories.items() if key in used or c.name not in dummies]
    points = (str(name) for category in real for name in category.keypoints or [])
    reading.declare((str(category.name) for category in real), points)


def _label(one: _Annotation, category: _Category, line: int) -> Label:
    outline = _outline(one.segmentation)
    if one.bbox and (any(one.bbox) or not outline):
        if len(one.bbox) != 4:
            raise ValueError("`bbox` must be x, y, width and height")
        (x, y), (width, height) = points_of(one.bbox).tolist()
        corners = [x, y, x + width, y + height]
    elif outline:
        corners = bounds(outline)
    else:
        raise ValueError("has neither a `bbox` nor a `segmentation`")
    attributes = attributes_of(one.attributes) if isinstance(one.attributes, dict) else {}
    # CVAT calls every mask a crowd, and notes `occluded` of everything that it exports.
    from_cvat = isinstance(one.attributes, dict) and "occluded" in one.attributes
    keypoints = _keypoints(one.keypoints or [], category.keypoints or [])
    crowd = bool(one.iscrowd) and not from_cvat
    return Label(str(category.name), line, corners, outline, keypoints, attributes, crowd)


def _keypoints(values: list[float], names: Sequence[str | int]) -> dict[str, tuple[float, float]]:
    names = names or range(1, len(values) // 3 + 1)
    if not values:
        return {}
    if len(values) != 3 * len(names):
        raise ValueError(f"`keypoints` must be x, y and visibility for each of {len(names)} points")
    places = points_of(list(zip(values[::3], values[1::3], strict=True))).tolist()
    rows = zip(names, places, values[2::3], strict=True)
    return {str(name): (x, y) if visibility else UNLABELLED for name, (x, y), visibility in rows}


def _outline(segmentation: list[list[float] | float] | _Runs | None) -> list[Floats]:
    if isinstance(segmentation, _Runs):
        counts, (height, width) = segmentation.counts, segmentation.size
        runs = _expand(counts) if isinstance(counts, str) else counts
        return [part[:, ::-1] for part in trace(unpack_runs(runs, width, height))]
    polygons = [part for part in segmentation or [] if isinstance(part, list)]
    flat = [value for value in segmentation or [] if not isinstance(value, list)]
    return [points_of(part, 3) for part in (*polygons, flat) if len(part) > 4]


def _expand(text: str) -> list[int]:
    """Compressed runs: five bits a letter, each run a difference from the last but one.

    pycocotools would do it, but reads past the end of a text that is cut short.
    """
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        if not 0 <= bits < 64 or shift > 30:
            raise ValueError("a mask's `counts` are damaged")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (bits & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
