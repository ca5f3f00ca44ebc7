import json
import subprocess
import sys

import numpy as np
from PIL import Image, ImageOps

from tests.trainer import label_files as files
from tests.trainer.label_files import SHOTS, Animal, put
from trainer.audit import audit
from trainer.formats import read_dataset
from trainer.reports.sheet import write_sheet
from trainer.reports.tile import colour_of


def test_a_clean_data_set_is_counted_by_split(haulcam, tmp_path):
    files.coco(tmp_path, SHOTS)
    found = haulcam.json("data", "check", tmp_path)
    assert (found["images"], found["objects"]) == (3, {"crab": 1, "lobster": 2})
    assert found["splits"]["test"] == {"images": 1, "empty": 0, "objects": {"lobster": 1}}
    assert found["errors"] == found["warnings"] == found["near_duplicates"] == []
    assert "The test split cannot score crab, as it has none." in found["advice"]


def test_everything_broken_is_listed_and_fails_the_command(haulcam, tmp_path):
    files.roboflow(tmp_path, SHOTS)
    put(tmp_path / "train/labels/a.txt", "7 .5 .5 .1 .1\n0 .5 .5 .1 .1\n0 20 20 5 5")
    put(tmp_path / "test/labels/c.txt", "crab .5 .5 .1 .1")
    put(tmp_path / "train/images/b.jpg", "no picture")
    result = haulcam("data", "check", tmp_path, "--json")
    found = json.loads(result.stdout)
    places = [(error["file"].rpartition("/")[2], error["line"]) for error in found["errors"]]
    assert places == [("a.txt", 1), ("a.txt", 3), ("c.txt", 1), ("b.jpg", None)]
    assert (found["images"], found["objects"], result.returncode) == (2, {"crab": 1}, 1)
    assert "c.txt, line 1" in haulcam("data", "check", tmp_path).stdout


def test_several_sets_are_joined_by_a_class_map(tmp_path):
    files.voc(tmp_path / "a", SHOTS)
    files.labelme(tmp_path / "b", {"train/x": [Animal("Crab", (1, 1, 9, 9))]})
    found, _ = audit([tmp_path / "a", tmp_path / "b"], {"Crab": "crab", "lobster": ""})
    assert (found.format, found.images, found.objects) == ("Pascal VOC, LabelMe", 4, {"crab": 2})


def test_classes_of_two_sets_that_differ_in_case_are_pointed_out(tmp_path, caplog):
    files.voc(tmp_path / "a", SHOTS)
    files.labelme(tmp_path / "b", {"train/x": [Animal("Crab", (1, 1, 9, 9))]})
    audit([tmp_path / "a", tmp_path / "b"], {})
    assert "--map Crab=crab" in caplog.text


def test_copies_across_splits_are_found_even_in_a_mirror(tmp_path):
    files.labelme(tmp_path, {**SHOTS, "val/d": [], "val/e": []})
    Image.open(tmp_path / "train/a.jpg").save(tmp_path / "test/c.jpg", quality=50)
    ImageOps.mirror(Image.open(tmp_path / "train/b.jpg")).save(tmp_path / "val/d.jpg")
    pairs = audit([tmp_path], {})[0].near_duplicates
    assert {(one.image[-5], one.like[-5]) for one in pairs} == {("c", "a"), ("d", "b")}


def test_sorted_folders_are_counted_by_folder(tmp_path):
    for seed, name in enumerate(("female/1", "female/2", "male/3")):
        files.picture(tmp_path / f"{name}.jpg", seed=seed)
    assert audit([tmp_path], {})[0].objects == {"female": 2, "male": 1}


def test_the_contact_sheet_shows_boxes_and_keypoints(tmp_path):
    crab = Animal("crab", (8, 5, 40, 30), points={"eye": [9, 9], "tail": [30, 20]})
    files.coco(tmp_path, {"train/a": [crab]})
    write_sheet(read_dataset(tmp_path), tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))[40:]  # below the key
    box, tail = (np.argwhere((sheet == [*bytes.fromhex(colour_of(n)[1:])]).all(2)) for n in (0, 1))
    # The picture is drawn five times its size, 10 pixels from the left.
    assert np.abs(box.max(axis=0) - (150, 210)).max() <= 1
    assert np.abs(tail.mean(axis=0) - (100, 160)).max() <= 1


def test_checking_and_scoring_need_no_tensorflow():
    modules = "commands.data", "commands.evaluate", "reports.page", "reports.sheet"
    code = "".join(f"import trainer.{module}; " for module in modules)
    code += "import sys; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
