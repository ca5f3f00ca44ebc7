"""What holds for every label format."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from device.pictures import read_picture
from haulcam.errors import HaulcamError
from tests.trainer import label_files as files
from tests.trainer.label_files import SHOTS, Animal, as_shots, put
from trainer.formats import inspect_dataset, read_dataset

every_writer = pytest.mark.parametrize("write", files.WRITERS)


@st.composite
def animals(draw, detail):
    left, top = draw(st.integers(0, 60)), draw(st.integers(0, 30))
    right, bottom = left + draw(st.integers(2, 20)), top + draw(st.integers(2, 20))
    one = Animal(draw(st.sampled_from(files.CLASSES)), (left, top, right, bottom))
    if detail == "outline":
        return one._replace(outline=[[left, top], [right, top + 1], [left + 1, bottom]])
    if detail == "points":
        tail = draw(st.sampled_from([None, [right, bottom]]))
        return one._replace(points={"eye": [left + 1, top], "tail": tail})
    return one


def data_sets(detail=None):
    names = st.sampled_from(["train/a", "train/b 2", "val/a", "val/é.1", "test/a"])
    first = Animal("crab", (1, 1, 9, 9))
    if detail == "points":
        first = first._replace(points={"eye": [2, 2], "tail": [8, 8]})
    shots = st.dictionaries(names, st.lists(animals(detail), max_size=3))
    return shots.map(lambda shots: {"train/0": [first], **shots})


@settings(max_examples=15)
@given(data_sets())
def test_one_data_set_reads_the_same_from_every_format(tmp_path_factory, shots):
    for write in files.WRITERS:
        write(root := tmp_path_factory.mktemp("set"), shots)
        assert as_shots(read_dataset(root)) == shots, write.__name__


@settings(max_examples=20)
@given(data_sets("outline") | data_sets("points"))
def test_outlines_and_keypoints_read_the_same_from_every_format(tmp_path_factory, shots):
    for write in files.WITH_DETAIL:
        write(root := tmp_path_factory.mktemp("set"), shots)
        assert as_shots(read_dataset(root)) == shots, write.__name__


@every_writer
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_data_set_from_windows_reads_the_same(tmp_path, write, encoding):
    write(tmp_path, SHOTS)
    for path in files.label_files(tmp_path):
        text = path.read_text().replace("\n", "\r\n").replace(' encoding="utf-8"', "")
        text = text if path.suffix in (".xml", ".json") else text.replace("/", "\\")
        put(path, (text + "\r\n").encode(encoding))
    for path in list(tmp_path.rglob("*.jpg")):
        path.rename(path.with_suffix(".JPG"))
        put(path.with_name(f"._{path.name}"), "a Mac's notes")
        put(path.with_name("Thumbs.db"), "")
    assert as_shots(read_dataset(tmp_path)) == SHOTS


@every_writer
def test_a_folder_around_the_data_set_changes_nothing(tmp_path, write):
    write(tmp_path / "test/unzipped/crabs", SHOTS)
    assert as_shots(read_dataset(tmp_path / "test/unzipped")) == SHOTS


@pytest.mark.parametrize(
    ("write", "part"),
    [
        (files.ultralytics, "images/test"),
        (files.ultralytics, "labels/test"),
        (files.roboflow, "test/images"),
        (files.labelimg, "test"),
        (files.coco, "test2017"),
        (files.coco, "annotations/instances_test2017.json"),
        (files.roboflow_coco, "test/_annotations.coco.json"),
        (files.labelme, "test"),
        (files.labelme, "test/c.json"),
    ],
)
def test_one_split_is_named_by_its_folder_or_file(tmp_path, write, part):
    write(tmp_path, SHOTS)
    assert as_shots(read_dataset(tmp_path / part)) == {"test/c": SHOTS["test/c"]}


@every_writer
def test_a_missing_picture_is_named_and_no_namesake_stands_in(tmp_path, write, caplog):
    shots = {**SHOTS, "test/a": [Animal("crab", (1, 1, 9, 9))]}
    write(tmp_path, shots)
    pictures = (p for p in tmp_path.rglob("*a.*") if p.suffix.lower() == ".jpg")
    next(p for p in pictures if "train" in str(p.relative_to(tmp_path)).lower()).unlink()
    del shots["train/a"]
    assert as_shots(read_dataset(tmp_path)) == shots
    assert re.search(r"a\.(jpg|txt)", caplog.text)


@pytest.mark.parametrize("write", [files.roboflow, files.voc, files.labelme])
@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: put(path, "")])
def test_an_empty_or_missing_label_file_means_an_empty_picture(tmp_path, write, spoil):
    write(tmp_path, SHOTS)
    spoil(next(path for path in files.label_files(tmp_path) if path.stem in ("b", "trainb")))
    assert as_shots(read_dataset(tmp_path)) == SHOTS


def test_two_formats_in_one_folder_must_agree(tmp_path):
    files.labelme(tmp_path, SHOTS)
    files.roboflow_coco(tmp_path, SHOTS)
    assert as_shots(read_dataset(tmp_path)) == SHOTS
    files.roboflow_coco(tmp_path, {**SHOTS, "train/b": SHOTS["test/c"]})
    with pytest.raises(HaulcamError, match=r"LabelMe .* and in COCO .* differ"):
        read_dataset(tmp_path)


def test_a_link_that_loops_is_followed_once(tmp_path):
    files.labelme(tmp_path, SHOTS)
    (tmp_path / "train/again").symlink_to(tmp_path)
    assert as_shots(read_dataset(tmp_path)) == SHOTS


def phone_picture(path, orientation):
    """Dark with a bright patch. Gives the patch's box as stored and as shown, and both sizes."""
    pixels = np.zeros((48, 80, 3), np.uint8)
    pixels[8:24, 8:32] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    shown = read_picture(path)[..., 0]
    ys, xs = np.nonzero(shown > 128)
    return ((8, 8, 32, 24), (80, 48)), ((xs.min(), ys.min(), xs.max() + 1, ys.max() + 1),
                                        shown.shape[::-1])  # fmt: skip


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("tool_obeys_exif", [False, True])
def test_labels_land_on_the_animal_whichever_way_up_the_tool_showed_it(
    tmp_path, tool_obeys_exif, suffix
):
    expected = []
    for orientation in range(1, 9):
        stored, shown = phone_picture(tmp_path / f"{orientation}{suffix}", orientation)
        box, size = shown if tool_obeys_exif else stored
        put(tmp_path / f"{orientation}.xml", files.voc_file("old", [Animal("crab", box)], size))
        expected.append([np.divide(shown[0], shown[1] * 2)])
    found = [sample.xyxy for sample in read_dataset(tmp_path).train]
    assert np.array(found) == pytest.approx(np.array(expected))


def test_a_box_that_only_fits_upright_outweighs_the_noted_size(tmp_path):
    phone_picture(tmp_path / "a.jpg", 6)
    put(tmp_path / "a.xml", files.voc_file("a", [Animal("crab", (12, 40, 24, 80))], (80, 48)))
    assert read_dataset(tmp_path).train[0].xyxy.tolist() == [[0.25, 0.5, 0.5, 1]]


def test_a_picture_may_be_scaled_after_labelling_but_not_turned(tmp_path, caplog):
    files.labelme(tmp_path, SHOTS)
    files.picture(tmp_path / "train/a.jpg", (160, 100))
    assert as_shots(read_dataset(tmp_path)) == SHOTS
    assert "a.jpg: was labelled at another size" in caplog.text
    files.picture(tmp_path / "train/a.jpg", (50, 80))
    with pytest.raises(HaulcamError, match=r"a\.json, line \d+: .* at 80x50 but is 50x80"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("folder", "form", "images", "objects"),
    [
        ("labelimg", "Pascal VOC", 5, 14),
        ("labelme/bbox_detection", "LabelMe", 3, 9),
        ("labelme/instance_segmentation/data_annotated", "LabelMe", 3, 12),
        ("labelme/primitives", "LabelMe", 1, 5),
        ("datumaro/coco_dataset/coco", "COCO", 2, 2),
        ("datumaro/cvat_dataset/for_images/export_project", "CVAT", 6, 6),
        ("datumaro/cvat_dataset/for_video", "CVAT", 3, 1),
        ("datumaro/voc_dataset/voc_dataset1", "Pascal VOC", 2, 2),
        ("datumaro/yolo_dataset/strict", "YOLO", 1, 2),
        ("datumaro/yolo_dataset/annotations", "YOLO", 1, 2),
        ("datumaro/roboflow_dataset/yolo", "YOLO", 3, 4),
        ("datumaro/roboflow_dataset/yolo_obb", "YOLO", 3, 4),
    ],
)
def test_files_from_real_tools(real_data, folder, form, images, objects):
    found, dataset, problems = inspect_dataset(real_data / "label-formats" / folder)
    counts = Counter(len(s.xyxy) for samples in dataset.splits.values() for s in samples)
    assert (found, problems.faults, counts.total()) == (form, [], images)
    assert sum(n * times for n, times in counts.items()) == objects


def test_labelme_and_its_own_export_to_coco_agree(real_data, tmp_path):
    source = real_data / "label-formats/labelme/instance_segmentation"
    shutil.copytree(
        source / "data_annotated",
        tmp_path / "JPEGImages",
        ignore=shutil.ignore_patterns("*.json"),
        copy_function=shutil.copyfile,
    )
    shutil.copyfile(source / "data_dataset_coco/annotations.json", tmp_path / "annotations.json")
    drawn, exported = read_dataset(source / "data_annotated"), read_dataset(tmp_path)
    for a, b in zip(drawn.train, exported.relabelled(drawn.classes).train, strict=True):
        assert a.class_id.tolist() == b.class_id.tolist()
        assert a.xyxy == pytest.approx(b.xyxy, abs=0.01)
