"""CVAT's own XML, for pictures or for a video whose frames were exported with it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2

from haulcam.arrays import Floats
from trainer.formats.parsing import line_of, number, read_xml
from trainer.formats.reading import Page, Reading, attributes_of
from trainer.formats.shapes import Shape, ellipse, join, points_of, trace, unpack_runs
from trainer.formats.tree import Tree, split_named, split_within


def read_cvat(tree: Tree, files: Sequence[Path]) -> Reading:
    reading = Reading("CVAT")
    for file in files:
        with reading.problems.at(file):
            root = read_xml(file)
            for image in [*root.findall("image"), *_frames(root)]:
                with reading.problems.at(file, line_of(image)):
                    _add(tree, file, image, reading)
    return reading


def _frames(root: Element) -> list[Element]:
    """A video's tracks, regrouped as the pictures that they would be in a set of stills."""
    shapes: dict[int, list[Element]] = defaultdict(list)
    for track in root.findall("track"):
        for shape in track:
            shape.attrib = {**track.attrib, **shape.attrib}
            shapes[int(number(shape.get("frame"), "frame"))].append(shape)
    frames = []
    for frame, members in shapes.items():
        size = {n: root.findtext(f".//original_size/{n}", "") for n in ("width", "height")}
        image = Element("image", {**members[0].attrib, **size, "name": f"frame_{frame:06}"})
        image.extend(members)
        frames.append(image)
    return frames


def _add(tree: Tree, file: Path, image: Element, reading: Reading) -> None:
    name, subset, problems = image.get("name", ""), image.get("subset", ""), reading.problems
    split = split_named(subset) or split_within(file.stem) or tree.split_of(file)
    if not (picture := tree.picture_named(file, f"{subset}/{name}".lstrip("/"), split)):
        reading.lacks_picture(file, line_of(image), name)
        return
    shapes = []
    for element in _shown(image):
        with problems.at(file, line_of(element)):
            if found := _shapes(element):
                shapes += found
            else:
                what = f"the {element.tag} {element.get('label')!r}"
                problems.warn(file, line_of(element), f"left out {what}, which encloses nothing")
    width, height = (number(image.get(side) or "0", side) for side in ("width", "height"))
    labels = join(shapes, file, problems)
    reading.add(Page(picture, {split or tree.split_of(picture)}, file, labels, (width, height)))


def _shown(parent: Element) -> list[Element]:
    return [one for one in parent if one.get("outside") != "1" and one.tag != "attribute"]


def _shapes(element: Element) -> list[Shape]:
    name, line, group = element.get("label", ""), line_of(element), element.get("group_id")
    if element.tag == "skeleton":
        joints = ((one.get("label", ""), _points(one)) for one in _shown(element))
        return [Shape("point", joint, line, [xy], group) for joint, xy in joints]
    if element.tag == "points":
        points = _points(element)
        names = [name] if len(points) == 1 else [f"{name} {n + 1}" for n in range(len(points))]
        pairs = zip(names, points, strict=True)
        return [Shape("point", one, line, [xy[None]], group) for one, xy in pairs]
    if element.tag not in ("box", "polygon", "ellipse", "mask"):
        return []
    values = attributes_of({one.get("name", ""): one.text for one in element.findall("attribute")})
    parts, degrees = _parts(element), number(element.get("rotation", "0"), "rotation")
    if degrees and element.tag in ("box", "ellipse"):
        turn = cv2.getRotationMatrix2D(parts[0].mean(axis=0).tolist(), -degrees, 1)
        parts = [parts[0] @ turn[:, :2].T + turn[:, 2]]
    upright = element.tag == "box" and not degrees
    return [Shape("box" if upright else "region", name, line, parts, group, values)]


def _parts(element: Element) -> list[Floats]:
    def pairs(*names: str) -> Floats:
        return points_of([number(element.get(name), name) for name in names])

    if element.tag == "box":
        return [pairs("xtl", "ytl", "xbr", "ytl", "xbr", "ybr", "xtl", "ybr")]
    if element.tag == "ellipse":
        return [ellipse(*pairs("cx", "cy", "rx", "ry"))]
    if element.tag == "mask":
        corner, (width, height) = pairs("left", "top", "width", "height")
        runs = [int(number(run, "a run")) for run in element.get("rle", "").split(",")]
        return [part + corner for part in trace(unpack_runs(runs, int(height), int(width)))]
    return [_points(element, 3)]


def _points(element: Element, fewest: int = 1) -> Floats:
    texts = element.get("points", "").replace(";", ",").split(",")
    return points_of([number(text, "a coordinate") for text in texts], fewest)
