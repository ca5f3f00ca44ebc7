"""What is particular to COCO, Pascal VOC, LabelMe and CVAT."""

import base64

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from haulcam.errors import HaulcamError
from tests.trainer import label_files as files
from tests.trainer.label_files import SHOTS, SIZE, Animal, as_shots, put, shape
from trainer.formats import inspect_dataset, read_dataset


def coco(root, **changes):
    """A data set of one crab, whose annotation is changed."""
    content = files.coco_file({"train/a": [Animal("crab", (8, 5, 40, 30))]}, "train")
    content["annotations"][0].update(changes)
    files.picture(root / "a.jpg")
    put(root / "labels.json", content)
    return root


def labelme(root, *shapes, **more):
    files.picture(root / "a.jpg")
    put(root / "a.json", files.labelme_file("a", shapes, **more))
    return root


def boxes(dataset):
    return [animal.box for animal in as_shots(dataset)["train/a"]]


def test_roboflows_parent_category_is_no_class(tmp_path):
    assert read_dataset(coco(tmp_path)).classes == files.CLASSES


@pytest.mark.parametrize(
    "changes",
    [
        {"bbox": [40, 30, -32, -25]},
        {"bbox": ["8", "5", "32", "25"], "image_id": "0", "category_id": 3.0},
        {"bbox": [], "segmentation": [[8, 5, 40, 5, 20, 30]]},
        {"bbox": None, "segmentation": [8, 5, 40, 5, 20, 30]},
        {"segmentation": None, "keypoints": None, "iscrowd": False, "attributes": []},
        {"iscrowd": 1, "attributes": {"occluded": False}},
    ],
    ids=["reversed", "text", "no box", "flat polygon", "nulls", "a mask from CVAT"],
)
def test_coco_as_tools_write_it(tmp_path, changes):
    assert boxes(read_dataset(coco(tmp_path, **changes))) == [(8, 5, 40, 30)]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"category_id": 4}, "no category has the id 4"),
        ({"image_id": 9}, "no picture has the id 9"),
        ({"bbox": [1, 2, 3]}, "`bbox` must be"),
        ({"bbox": None}, "neither"),
        ({"bbox": [0.1, 0.1, 0.4, 0.5]}, "pixels, not fractions"),
        ({"keypoints": [1, 2]}, "`keypoints` must be"),
        ({"segmentation": {"counts": [1, 2], "size": [50, 80]}}, "do not add up"),
    ],
)
def test_a_broken_annotation_is_named_by_its_line(tmp_path, changes, complaint):
    lines = (coco(tmp_path, **changes) / "labels.json").read_text().splitlines()
    line = lines.index(' "annotations": [') + 2
    with pytest.raises(HaulcamError, match=f"labels.json, line {line}: .*{complaint}"):
        read_dataset(tmp_path)


@given(st.integers(0, 30), st.integers(0, 30), st.integers(2, 20), st.integers(2, 19))
def test_a_compressed_mask_gives_the_outline_of_each_part(tmp_path_factory, x, y, width, height):
    mask = np.zeros(SIZE[::-1], np.uint8, order="F")
    mask[y : y + height, x : x + width] = mask[40:, 70:] = 1
    runs = {"counts": coco_mask.encode(mask)["counts"].decode(), "size": [50, 80]}
    root = coco(tmp_path_factory.mktemp("set"), segmentation=runs, bbox=None)
    parts = [part * SIZE for part in read_dataset(root).train[0].details[0].outline]
    found = sorted([*part.min(axis=0).round(), *part.max(axis=0).round()] for part in parts)
    assert found == [[x, y, x + width, y + height], [70, 40, 80, 50]]


def test_a_crowd_is_no_object_and_follows_a_class_map(tmp_path, caplog):
    dataset = read_dataset(coco(tmp_path, iscrowd=1))
    assert boxes(dataset) == [] and "crowd" in caplog.text
    assert [c.class_id for c in dataset.relabelled(["cod", "crab"]).train[0].crowds] == [1]
    assert dataset.relabelled(["cod"]).train[0].crowds == ()


def test_attributes_leave_out_the_tools_own_notes(tmp_path):
    attributes = {"sex": "female", "berried": True, "occluded": False, "rotation": 0.0, "tag": ""}
    (detail,) = read_dataset(coco(tmp_path, attributes=attributes)).train[0].details
    assert detail.attributes == {"sex": "female", "berried": "true"}


def test_a_picture_in_two_files_counts_once_unless_they_differ(tmp_path):
    coco(tmp_path, keypoints=[9, 9, 2]).joinpath("labels.json").rename(tmp_path / "points.json")
    (animal,) = as_shots(read_dataset(coco(tmp_path)))["train/a"]
    assert animal.points == {"1": [9, 9]}
    with pytest.raises(HaulcamError, match=r"a\.jpg has other labels in"):
        read_dataset(coco(tmp_path, bbox=[1, 1, 9, 9]))


def test_a_name_that_fits_two_pictures_is_refused(tmp_path):
    (coco(tmp_path) / "a.jpg").unlink()
    for day in ("monday", "tuesday"):
        files.picture(tmp_path / day / "a.jpg")
    with pytest.raises(HaulcamError, match=r"line \d+: a\.jpg could be .*monday.* or .*tuesday"):
        read_dataset(tmp_path)


def test_voc_names_every_broken_object_and_keeps_the_rest(tmp_path):
    files.picture(tmp_path / "a.jpg")
    animals = [Animal("crab", ("x", 1, 9, 9)), Animal(" ", (1, 1, 9, 9)),
               Animal("crab", ("40,0", 30, 8, 5))]  # fmt: skip
    put(tmp_path / "a.xml", files.voc_file("renamed since", animals, (0, 0)))
    _, dataset, problems = inspect_dataset(tmp_path)
    assert [(fault.line, fault.message) for fault in problems.faults] == [
        (4, "xmin is 'x', not a number"),
        (5, "a class has no name"),
    ]
    assert boxes(dataset) == [(8, 5, 40, 30)]


def test_vocs_trainval_list_leaves_val_alone(tmp_path):
    shots = {**SHOTS, "val/d": []}
    files.voc(tmp_path, shots)
    put(tmp_path / "ImageSets/Main/trainval.txt", "traina\ntrainb\nvald")
    assert as_shots(read_dataset(tmp_path)) == shots


def test_labelme_circles_and_masks(tmp_path):
    png = base64.b64encode(cv2.imencode(".png", np.ones((4, 6), np.uint8))[1]).decode()
    circle = shape("urchin", "circle", [[20, 20], [23, 24]])
    mask = shape("crab", "mask", [[50, 10], [55, 13]], mask=png)
    assert boxes(read_dataset(labelme(tmp_path, circle, mask))) == [
        (15, 15, 25, 25),
        (50, 10, 56, 14),
    ]


def test_a_groups_polygons_are_one_object_with_their_flags(tmp_path):
    head = shape("crab", "polygon", [[8, 5], [20, 5], [8, 20]], 1, flags={"berried": True})
    tail = shape("crab", "polygon", [[40, 30], [30, 30], [40, 20]], 1, flags={"berried": False})
    dataset = read_dataset(labelme(tmp_path, head, tail))
    (detail,) = dataset.train[0].details
    assert (boxes(dataset), len(detail.outline)) == ([(8, 5, 40, 30)], 2)
    assert detail.attributes == {"berried": "true"}


def test_a_point_without_a_group_needs_one_box_around_it(tmp_path, caplog):
    crabs = [shape("crab", "rectangle", [[x, 5], [x + 30, 30]]) for x in (0, 20)]
    points = shape("eye", "point", [[5, 9]]), shape("tail", "point", [[25, 9]])
    animals = as_shots(read_dataset(labelme(tmp_path, *crabs, *points)))["train/a"]
    assert [animal.points for animal in animals] == [{"eye": [5, 9]}, None]
    assert "left out the point 'tail'" in caplog.text


def test_a_picture_within_the_label_file_is_used(tmp_path):
    files.picture(tmp_path / "a.jpg", seed=4)
    content = (tmp_path / "a.jpg").read_bytes()
    crab = shape("crab", "rectangle", [[8, 5], [40, 30]])
    labelme(tmp_path, crab, imageData=base64.b64encode(content).decode(), imagePath="C:\\a.jpg")
    (tmp_path / "a.jpg").unlink()
    assert read_dataset(tmp_path).train[0].path.read_bytes() == content
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_cvats_turned_boxes_masks_and_attributes(tmp_path):
    files.picture(tmp_path / "images/a.jpg")
    put(
        tmp_path / "annotations.xml",
        """<annotations><image name="a.jpg" width="80" height="50">
        <box label="crab" xtl="10" ytl="20" xbr="30" ybr="30" rotation="90">
          <attribute name="sex">male</attribute></box>
        <mask label="crab" left="50" top="10" width="4" height="2" rle="1, 3, 1, 3"/>
        <ellipse label="urchin" cx="60" cy="40" rx="8" ry="4"/></image></annotations>""",
    )
    dataset = read_dataset(tmp_path)
    assert boxes(dataset) == [(15, 15, 25, 35), (51, 10, 54, 12), (52, 36, 68, 44)]
    assert dataset.train[0].details[0].attributes == {"sex": "male"}
