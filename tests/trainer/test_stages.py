"""Second stages: one brief real training, and what is decided before any."""

import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from device.examiner import Examiner
from device.frame import RgbFrame
from device.pictures import encode_jpeg
from device.selftest import check_model
from device.simulator.scripts import table
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.stages import stage_name
from trainer.dataset import Detail
from trainer.design import Request
from trainer.formats import read_dataset
from trainer.stages import curriculum, folders
from trainer.stages.courses import plan_courses
from trainer.stages.crops import lie_in_line
from trainer.stages.saved import find_saved
from trainer.stages.specimens import specimens_of
from trainer.stages.wishes import Wishes


@pytest.fixture(scope="module")
def drawn(haulcam, tmp_path_factory):
    root = tmp_path_factory.mktemp("anatomy")
    for name, pictures, seed in (("train", 90, 1), ("unseen", 30, 2)):
        haulcam.ok("simulate", "table", "--anatomy", "--pictures", pictures, "--seed", seed,
                   "--out", root / name)  # fmt: skip
    return root


@pytest.fixture(scope="module")
def trained(haulcam, drawn):
    out = drawn / "model.haulcam"
    haulcam.ok("train", drawn / "train", "--detector", "crustaceans", "--out", out, "--epochs", 12,
               "--batch", 8, "--measure", "carapace_width=left,right",
               "--measure", "total_length=rostrum,carapace,tail")  # fmt: skip
    return out


@pytest.fixture(scope="module")
def sorted_crabs(tmp_path_factory):
    """Three pictures each of ten drawn crabs, in folders as a user might name them."""
    root = tmp_path_factory.mktemp("sorted")
    scenes = (table(seed, 1) for seed in range(100, 200))
    crabs = [scene for scene in scenes if scene.actors[0].species == "crab"]
    for sex, folder in (("female", "Females"), ("male", "M")):
        (root / folder).mkdir()
        own = [scene for scene in crabs if scene.actors[0].anatomy.attributes["sex"] == sex]
        for number, scene in enumerate(own[:5]):
            for index in (23, 24, 25):
                picture = encode_jpeg(scene.draw(index)[0])
                (root / folder / f"crab{number}_{index}.jpg").write_bytes(picture)
    return root


def test_stages_join_a_kept_detector_and_measure_unseen_animals(haulcam, drawn, trained):
    model, starter = bundle.load(trained), bundle.load("crustaceans")
    assert [stage_name(stage) for stage in model.manifest.stages] == ["points", "outline", "sex"]
    assert model.manifest.stages[2].classes == ["crab"]
    assert model.files[bundle.DETECTOR] == starter.files[bundle.DETECTOR]
    assert model.id[-8:] != starter.id[-8:]
    scores = haulcam.json("evaluate", trained, drawn / "unseen")
    assert scores["masks"]["AP50"] > 70
    assert scores["measurements"]["body_length"]["median_error"] < 15
    assert scores["measurements"]["total_length"]["median_error"] < 15
    assert scores["spans"]["left,right"]["animals"] > 5
    assert scores["attributes"]["sex"]["wrong"] < 40


def test_detect_adds_what_the_stages_see(haulcam, drawn, trained):
    lines = haulcam.ok("detect", drawn / "unseen", "--model", trained, "--json").splitlines()
    found = [one for line in lines for one in json.loads(line)["detections"]]
    crab, lobster = (next(one for one in found if one["class"] == c) for c in ("crab", "lobster"))
    assert set(crab["lengths"]) == {"carapace_width", "body_length"}
    assert set(lobster["lengths"]) == {"total_length", "body_length"}
    assert crab["attributes"]["sex"] in ("female", "male", "unknown")
    assert "attributes" not in lobster
    middle = np.mean(crab["outline"], axis=0)
    assert (crab["box"][:2] < middle).all() and (middle < crab["box"][2:]).all()


def test_an_outline_that_reaches_the_edge_is_not_measured(trained):
    rgb, boxes = table(0, 1).draw(24)
    examiner, box = Examiner(bundle.load(trained)), boxes.xyxy[0]
    assert examiner.examine(RgbFrame(rgb), box, "crab").outline.confidence > 0.5
    edge = int(box[0] + box[2]) // 2
    halved = examiner.examine(RgbFrame(rgb[:, :edge].copy()), [*box[:2], edge, box[3]], "crab")
    assert not any(path.sure for path in halved.paths.values())


def test_a_bad_stage_is_refused(trained, tmp_path):
    model = bundle.load(trained)
    check_model(model)
    points, outline, _ = model.manifest.stages
    for content in (b"rubbish", model.files[outline.file]):
        with pytest.raises(HaulcamError, match="model does not"):
            check_model(bundle.Bundle.pack(model.manifest, model.files | {points.file: content}))
    files = {name: data for name, data in model.files.items() if name != outline.file}
    bundle.Bundle.pack(model.manifest, files).write(tmp_path / "short.haulcam")
    with pytest.raises(HaulcamError, match=r"has no outline\.tflite"):
        bundle.load(tmp_path / "short.haulcam")
    renamed = replace(points, measurements=points.measurements[:1])
    assert bundle.Bundle(replace(model.manifest, stages=[renamed, outline, _]), {}).id != model.id


def test_sorted_folders_are_scored_by_animal(haulcam, trained, sorted_crabs):
    sex = haulcam.json("evaluate", trained, sorted_crabs)["attributes"]["sex"]
    assert (sex["animals"], sex["singly"]["pictures"]) == (10, 30)
    assert sex["right"] + sex["wrong"] + sex["unknown"] == pytest.approx(100)
    assert "no attribute" in haulcam.refusal("evaluate", "crustaceans", sorted_crabs)


def test_sorted_folders_are_split_by_animal(sorted_crabs):
    kept, (course,) = curriculum.prepare(Request(datasets=[str(sorted_crabs)]), "sexing")
    assert (course.stage.name, course.stage.values) == ("sex", ["female", "male"])
    assert course.stage.classes == ["crab"] == kept.manifest.classes[:1]
    held = {one.animal for one in course.validation}
    assert len(held) == 2 and len(course.validation) == 6
    assert not held & {one.animal for one in course.train}
    assert course.scarce and course.stage.grey


def test_folders_of_something_else_need_a_name(haulcam, sorted_crabs, drawn, tmp_path):
    for old, new in (("Females", "berried"), ("M", "bare")):
        shutil.copytree(sorted_crabs / old, tmp_path / "eggs" / new)
    assert "--attribute" in haulcam.refusal("train", tmp_path / "eggs", "--out", tmp_path / "m")
    request = Request(datasets=[str(tmp_path / "eggs")], stages=Wishes(attribute="Eggs"))
    assert stage_name(curriculum.prepare(request, "m")[1][0].stage) == "eggs"
    assert not folders.read_sorted(drawn / "train")


@pytest.fixture(scope="module")
def labelled(drawn):
    dataset = read_dataset(drawn / "train")
    return specimens_of(dataset.train, dataset.classes), dataset.keypoint_names


def test_each_class_gets_its_longest_span_by_default(labelled):
    specimens, names = labelled
    (course,) = plan_courses(specimens, [], names, Wishes(only=["points"]))
    lengths = {m.classes[0]: (m.name, m.points) for m in course.stage.measurements}
    assert lengths == {
        "crab": ("length", ["left", "right"]),
        "lobster": ("length", ["rostrum", "tail"]),
    }
    assert not {one.path for one in course.train} & {one.path for one in course.validation}


def test_only_points_along_the_body_are_mirrored(labelled):
    specimens, names = labelled

    def only(class_name, *wanted):
        rows = [names.index(name) for name in wanted]
        own = [one for one in specimens if one.class_name == class_name and one.has_points]
        return [one._replace(detail=Detail(keypoints=one.detail.keypoints[rows])) for one in own]

    assert lie_in_line(only("lobster", "rostrum", "carapace", "tail"))
    assert not lie_in_line(only("crab", "left", "eye", "right"))
    assert not lie_in_line(only("crab", "left", "right"))


def test_a_checkpoint_keeps_its_stages_though_the_labels_change(labelled, trained):
    specimens, names = labelled
    courses = plan_courses(specimens[5:], [], names, Wishes())
    found = find_saved(courses, trained.with_suffix(".checkpoints"))
    assert [one.course.stage.file for one in found] == [course.stage.file for course in courses]
    assert found[0].course.stage == replace(bundle.load(trained).manifest.stages[0], scores={})


def test_no_stage_of_a_checkpoint_is_dropped_in_silence(labelled, trained, tmp_path, caplog):
    courses = plan_courses(labelled[0], [], labelled[1], Wishes(only=["points", "sex"]))
    with pytest.raises(HaulcamError, match="no labels to check the outline stage"):
        find_saved(courses, trained.with_suffix(".checkpoints"))
    assert find_saved(courses, tmp_path) == []
    assert "no points stage" in caplog.text and "no sex stage" in caplog.text


def test_stray_polygons_and_boxes_drawn_as_polygons_train_nothing(labelled):
    specimens, _ = labelled
    square = Detail(outline=(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]),))
    boxed = [one._replace(detail=square) for one in specimens]
    assert plan_courses([*boxed, *specimens[:3]], [], [], Wishes()) == []


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        (Wishes(points=["a", "b"]), "names 2 points, but the labels have 6"),
        (Wishes(points=list("abcdea")), "same name"),
        (Wishes(measurements={"x": ["left", "nose"]}), "no point is named 'nose'"),
        (Wishes(measurements={"x": ["left", "tail"]}), "no class has all"),
        (Wishes(only=["berried"]), "'berried'"),
    ],
)
def test_a_wish_that_the_labels_cannot_meet_is_refused(labelled, wishes, message):
    with pytest.raises(HaulcamError, match=message):
        plan_courses(labelled[0], [], labelled[1], wishes)
