import cv2
import numpy as np
import pytest

from haulcam.errors import HaulcamError
from trainer import lookalikes
from trainer.dataset import unify
from trainer.design import Request
from trainer.formats import read_dataset
from trainer.plan import make_plan

CONFIG = "train: train/images\ntest: test/images\nnames: [crab, lobster]\n"
LABEL = "1 0.5 0.5 0.5 0.2\n"


@pytest.fixture
def folder(tmp_path):
    def make(config=CONFIG, label=LABEL, pictures=1):
        rng = np.random.default_rng(0)
        for split in ("train", "test"):
            for kind in ("images", "labels"):
                (tmp_path / split / kind).mkdir(parents=True, exist_ok=True)
            for number in range(pictures):
                if number % 2 == 0:  # pictures come in near-identical pairs
                    picture = rng.integers(0, 255, (18, 32, 3), np.uint8)
                cv2.imwrite(tmp_path / f"{split}/images/{number:03}.png", picture)
                (tmp_path / f"{split}/labels/{number:03}.txt").write_bytes(label.encode())
        (tmp_path / "data.yaml").write_bytes(config.encode())
        return tmp_path

    return make


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"config": "\ufeff" + CONFIG.replace("\n", "\r\n"), "label": f"\ufeff{LABEL}\r\n\r\n"},
        {"config": "train: ../train/images\nval:\nnames:\n  0: crab\n  1: lobster"},
        {"config": "train: C:\\Users\\me\\crabs\\train\\images\nnames: [crab, lobster]"},
        {"config": "path: /content\ntrain: /content/crabs/train\nnames: [crab, lobster]"},
        {"config": "path: D:\\crabs\ntrain: [Train/Images]\nnames: [crab, lobster]"},
        {"config": "names: [crab, lobster]"},
        {"label": "1 0,5 0,5 0,5 0,2"},
        {"label": "1, 0.5, 0.5, 0.5, 0.2  # a big one"},
        {"label": "1 0.5 0.5 -0.5 -0.2"},
        {"label": "1.0\t0.5\t0.5\t0.5\t0.2"},
        {"label": "1 0.25 0.4 0.75 0.5 0.5 0.6"},
    ],
    ids=str,
)
def test_data_sets_as_people_save_them_read_the_same(folder, files):
    dataset = read_dataset(folder(**files))
    (sample,) = dataset.train
    assert dataset.classes[sample.class_id[0]] == "lobster"
    assert sample.xyxy[0] == pytest.approx([0.25, 0.4, 0.75, 0.6])


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"label": LABEL + "2 0.5 0.5 0.1 0.1"}, r"000.txt, line 2: class 2"),
        ({"label": "0 320 180 50 50"}, "fractions"),
        ({"label": "0 0.5 0.5"}, "expected a class"),
        ({"label": "0 0.5 nan 0.1 0.1"}, "'nan', not a number"),
        ({"label": "0 0.5 0.5 0.1 0.1 0.93"}, "not 5 numbers"),
        ({"label": "0 .5 .5 .1 .1 .5 .5", "config": CONFIG + "kpt_shape: [2, 2]"}, "2 keypoints"),
        ({"config": "train: train\nnames: {0: a, 2: b}"}, "no gap"),
        ({"config": "train: train/images"}, "`names`"),
        ({"config": "train: elsewhere\nnames: [a]"}, "cannot find"),
        ({"config": "names: ["}, "not valid YAML"),
    ],
)
def test_a_fault_is_named(folder, files, complaint):
    with pytest.raises(HaulcamError, match=complaint):
        read_dataset(folder(**files))


def test_a_stray_click_is_left_out_and_named(folder, caplog):
    assert len(read_dataset(folder(label=LABEL + "0 0.5 0.5 0 0")).train[0].xyxy) == 1
    assert "000.txt, line 2" in caplog.text


def test_one_split_can_be_named_by_its_folder(folder):
    dataset = read_dataset(folder() / "test")
    assert (len(dataset.train), len(dataset.test), dataset.classes) == (0, 1, ["crab", "lobster"])


@pytest.mark.parametrize(
    ("shape", "points"),
    [("kpt_shape: [2, 2]", ".4 .5 0 0"), ("kpt_shape: [2, 3]", ".4 .5 1 .6 .6 0"),
     ("", ".4 .5 2 0 0 0")],
)  # fmt: skip
def test_keypoints_are_never_taken_for_a_polygon(folder, shape, points):
    dataset = read_dataset(folder(CONFIG + shape, f"{LABEL.strip()} {points}"))
    assert dataset.keypoint_names == ["1", "2"]
    np.testing.assert_equal(dataset.train[0].details[0].keypoints, [[0.4, 0.5], [np.nan] * 2])


def test_a_picture_never_judges_a_model_that_learnt_from_it(folder, caplog):
    same = read_dataset(folder("train: train\nval: train\nnames: [a, b]"))
    assert list(same.splits) == ["train"] and "is in two splits" in caplog.text
    within = read_dataset(folder("train: .\ntest: test\nnames: [a, b]"))
    assert [[s.path.parts[-3] for s in own] for own in within.splits.values()] == [
        ["train"], ["test"]
    ]  # fmt: skip


def test_a_split_that_is_not_named_or_not_labelled_is_left_out_aloud(folder, caplog):
    assert not read_dataset(folder("train: train\nnames: [a, b]")).test
    assert "test/images/000.png: left out" in caplog.text
    root = folder()
    (root / "test/labels/000.txt").unlink()
    assert not read_dataset(root).test
    assert "no picture of its split has a label file" in caplog.text


def test_names_that_differ_only_in_case_keep_their_own_labels(folder):
    root = folder() / "train"
    for number, name in enumerate(("A", "a")):
        (root / f"images/{name}.png").write_bytes((root / "images/000.png").read_bytes())
        (root / f"labels/{name}.txt").write_text(f"{number} .5 .5 .1 .1")
    assert [sample.class_id[0] for sample in read_dataset(root).train[1:]] == [0, 1]


def test_labels_without_names_take_a_models_or_are_refused(folder):
    root = folder()
    (root / "data.yaml").unlink()
    assert read_dataset(root, ["cod", "ling"]).classes == ["cod", "ling"]
    with pytest.raises(HaulcamError, match="names the classes"):
        read_dataset(root)
    (root / "classes.txt").write_text("cod\n\nling\n")
    with pytest.raises(HaulcamError, match=r"classes\.txt, line 2"):
        read_dataset(root)


def test_a_class_map_renames_and_drops(folder):
    dataset = read_dataset(folder(label=LABEL + "0 0.2 0.2 0.1 0.1"))
    (mapped,) = unify([dataset], {"crab": "", "lobster": "shellfish"})
    assert (mapped.classes, mapped.train[0].class_id.tolist()) == (["shellfish"], [0])


def test_validation_comes_from_train_and_shares_no_near_copy_with_it(folder):
    plan = make_plan(Request(datasets=[str(folder(pictures=100))]))
    assert len(plan.validation) == 8
    assert all(sample.path.parts[-3] == "train" for sample in plan.train + plan.validation)
    likeness = lookalikes.signatures(plan.validation) @ plan.signatures.T
    assert likeness.max() < lookalikes.ALIKE
