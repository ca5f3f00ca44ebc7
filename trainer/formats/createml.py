"""Create ML, as LabelImg and Roboflow write it: a JSON list of pictures with their boxes."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Raw, Struct

from trainer.formats.parsing import Json, decode
from trainer.formats.reading import Label, Page, Reading
from trainer.formats.shapes import points_of
from trainer.formats.tree import Tree


class _Box(Struct):
    """By its centre."""

    x: float
    y: float
    width: float
    height: float


class _Object(Struct):
    label: str
    coordinates: _Box


class _Picture(Struct):
    image: str
    annotations: list[_Object]


def read_createml(tree: Tree, files: Sequence[Path]) -> Reading:
    reading = Reading("Create ML")
    for file in files:
        with reading.problems.at(file):
            document = Json(file, list[Raw])
            for line, item in document.numbered(document.value):
                with reading.problems.at(file, line):
                    _add(tree, file, line, decode(item, _Picture), reading)
    return reading


def _add(tree: Tree, file: Path, line: int, entry: _Picture, reading: Reading) -> None:
    if not (picture := tree.picture_named(file, entry.image, tree.split_of(file))):
        reading.lacks_picture(file, line, entry.image)
        return
    labels = []
    for one in entry.annotations:
        box = one.coordinates
        centre, size = points_of([box.x, box.y, box.width, box.height])
        labels.append(Label(one.label, line, [*(centre - size / 2), *(centre + size / 2)]))
    reading.add(Page(picture, {tree.split_of(file) or tree.split_of(picture)}, file, labels))
