"""LabelMe: a JSON file of shapes for each picture, which may hold the picture too."""

import base64
import hashlib
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from msgspec import Raw, Struct

from haulcam.arrays import Floats
from trainer.formats.parsing import Json, decode
from trainer.formats.reading import Page, Reading, attributes_of, check_count
from trainer.formats.shapes import Shape, ellipse, join, points_of, trace
from trainer.formats.tree import Tree

POLYGONS = ("polygon", "rotation", "oriented_rectangle")


class _File(Struct, rename="camel"):
    shapes: list[Raw]
    flags: dict[str, Any] | None = None
    image_path: str | None = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


class _Shape(Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    mask: str | None = None


def read_labelme(tree: Tree, files: Sequence[Path]) -> Reading:
    reading = Reading("LabelMe")
    flagged = []
    for file in files:
        with reading.problems.at(file):
            document = Json(file, _File)
            _read_file(tree, file, document, reading)
            if any((document.value.flags or {}).values()):
                flagged.append(file)
    reading.problems.warn_of_all(flagged, "flags of a whole picture are not read")
    if tree.path == tree.folder:
        reading.add_neighbours(tree)
    return reading


def _read_file(tree: Tree, file: Path, document: Json[_File], reading: Reading) -> None:
    content, problems = document.value, reading.problems
    picture = tree.picture_beside(file, content.image_path or "")
    if not picture and content.image_data:
        picture = _unpack(file, content.image_data)
    if not picture:
        reading.lacks_picture(file, None, PureWindowsPath(content.image_path or file.stem).name)
        return
    check_count(len(content.shapes))
    shapes = []
    for line, item in document.numbered(content.shapes):
        with problems.at(file, line):
            drawn = decode(item, _Shape)
            if shape := _shape(drawn, line):
                shapes.append(shape)
            else:
                what = f"the {drawn.shape_type or 'polygon'} {drawn.label!r}"
                problems.warn(file, line, f"left out {what}, which encloses nothing")
    size = content.image_width or 0, content.image_height or 0
    reading.add(Page(picture, {tree.split_of(file)}, file, join(shapes, file, problems), size))


def _shape(drawn: _Shape, line: int) -> Shape | None:
    kind = drawn.shape_type or "polygon"
    if kind in ("line", "linestrip", "points") or (kind in POLYGONS and len(drawn.points) < 3):
        return None
    name, points = str(drawn.label), points_of(drawn.points, 1 if kind == "point" else 2)
    group = None if drawn.group_id in (None, "") else str(drawn.group_id)
    attributes = attributes_of({**(drawn.flags or {}), **(drawn.attributes or {})})
    if kind in ("point", "rectangle"):
        return Shape("point" if kind == "point" else "box", name, line, [points], group, attributes)
    return Shape("region", name, line, _region(kind, points, drawn), group, attributes)


def _region(kind: str, points: Floats, drawn: _Shape) -> list[Floats]:
    if kind in POLYGONS:
        return [points]
    if kind == "circle":
        return [ellipse(points[0], [float(np.hypot(*(points[1] - points[0])))] * 2)]
    if kind != "mask":
        raise ValueError(f"{kind!r} is not a kind of shape that haulcam reads")
    try:
        mask = cv2.imdecode(np.frombuffer(_bytes(drawn.mask), np.uint8), cv2.IMREAD_GRAYSCALE)
    except cv2.error:
        mask = None
    if mask is None:
        raise ValueError("a mask's picture is damaged")
    return [part + np.floor(points.min(axis=0)) for part in trace(mask)]


def _bytes(text: str | None) -> bytes:
    try:
        return base64.b64decode(text or "")
    except ValueError as error:
        raise ValueError("a picture within the file is damaged") from error


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as the process; the data set's own folder may be read-only."""
    return tempfile.TemporaryDirectory(prefix="haulcam-pictures-")


def _unpack(file: Path, data: str) -> Path:
    content = _bytes(data)
    folder = Path(_scratch().name, hashlib.sha256(bytes(file.parent)).hexdigest()[:12])
    folder.mkdir(exist_ok=True)
    picture = folder / (file.stem + (".png" if content.startswith(b"\x89PNG") else ".jpg"))
    picture.write_bytes(content)
    return picture
