"""Pascal VOC: an XML file of boxes for each picture, and perhaps lists of each split."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from trainer.formats.parsing import line_of, number, read_lines, read_xml
from trainer.formats.reading import Label, Page, Reading, attributes_of, check_count
from trainer.formats.shapes import bounds, points_of
from trainer.formats.tree import Tree, split_named

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(tree: Tree, files: Sequence[Path]) -> Reading:
    reading = Reading("Pascal VOC")
    for file in files:
        with reading.problems.at(file):
            _read_file(tree, file, reading)
    if tree.path == tree.folder:
        reading.add_neighbours(tree)
    folders = {folder for page in reading.pages.values() for folder in page.file.parents[1:3]}
    for root in sorted(folder for folder in folders if folder.is_relative_to(tree.home)):
        if lists := tree.descend(root, ["imagesets", "main"]):
            _assign_splits(root, tree.listing(lists), reading)
    return reading


def _read_file(tree: Tree, file: Path, reading: Reading) -> None:
    root = read_xml(file)
    name = (root.findtext("filename") or "").strip()
    if not (picture := tree.picture_beside(file, name)):
        reading.lacks_picture(file, None, name or file.stem)
        return
    elements, labels = root.findall("object"), []
    check_count(len(elements))
    for element in elements:
        with reading.problems.at(file, line_of(element)):
            labels.append(_label(element))
    width, height = (number(root.findtext(f"size/{n}") or "0", n) for n in ("width", "height"))
    split = tree.split_of(file) or tree.split_of(picture)
    reading.add(Page(picture, {split}, file, labels, (width, height)))


def _label(element: Element) -> Label:
    outline = []
    if (polygon := element.find("polygon")) is not None and len(polygon) >= 6:
        # Roboflow writes x1, y1, x2 and so on.
        outline = [points_of([number(one.text, one.tag) for one in polygon], 3)]
    if outline and element.find("bndbox") is None:
        corners = bounds(outline)
    else:
        corners = [number(element.findtext(f"bndbox/{name}"), name) for name in CORNERS]
    pairs = element.findall("attributes/attribute")
    attributes = attributes_of({a.findtext("name", ""): a.findtext("value") for a in pairs})
    return Label(element.findtext("name", ""), line_of(element), corners, outline, {}, attributes)


def _assign_splits(root: Path, lists: dict[str, Path], reading: Reading) -> None:
    """Follow `train.txt`, `val.txt` and `test.txt`; what is in none is for training."""
    listed: dict[str, set[str | None]] = defaultdict(set)
    for file in lists.values():
        if split := split_named(file.stem):
            with reading.problems.at(file):
                for _, name in read_lines(file):
                    stem = name.replace("\\", "/").rpartition("/")[2].lower()
                    listed[stem].add(None if file.stem.lower() == "trainval" else split)
    unlisted = []
    for picture, page in reading.pages.items():
        if listed and page.file.is_relative_to(root):
            splits = listed.get(page.file.stem.lower()) or listed.get(picture.name.lower())
            page.splits = splits or page.splits
            if not splits:
                unlisted.append(picture)
    reading.problems.warn_of_all(unlisted, "is in no list of ImageSets, so it is for training")
