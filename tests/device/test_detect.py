"""`haulcam detect`, and the pictures that people really have."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from haulcam.detections import iou


def test_every_kind_of_picture_gives_the_animal_in_its_own_pixels(haulcam, scene, tmp_path):
    rgb, truth = scene.draw(30)
    bgr, (box,) = rgb[..., ::-1], truth.xyxy
    cv2.imwrite(tmp_path / "plain.jpg", bgr)
    (tmp_path / "plain.jpg").rename(tmp_path / "PLAIN.JPG")
    cv2.imwrite(tmp_path / "grey.png", cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    cv2.imwrite(tmp_path / "deep.png", bgr.astype(np.uint16) * 257)
    cv2.imwrite(tmp_path / "alpha.png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA))
    cv2.imwrite(tmp_path / "large.jpg", cv2.resize(bgr, None, fx=6, fy=6))
    cv2.imwrite(tmp_path / "portrait.png", bgr.transpose(1, 0, 2))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned clockwise
    Image.fromarray(np.rot90(rgb)).save(tmp_path / "phone.jpg", exif=exif)
    (tmp_path / "._phone.jpg").write_bytes(b"left by a Mac")
    expected = {"large.jpg": box * 6, "portrait.png": box[[1, 0, 3, 2]]}

    lines = [json.loads(line) for line in haulcam.ok("detect", tmp_path, "--json").splitlines()]
    assert len(lines) == 7
    for line in lines:
        (found,) = line["detections"]
        true = expected.get(line["image"].rpartition("/")[2], box)
        assert found["class"] == "crab"
        assert iou(np.array([found["box"]]), true[None]).item() > 0.75, line


def test_a_damaged_picture_is_reported_and_the_rest_are_read(haulcam, scene, tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"not a picture")
    cv2.imwrite(tmp_path / "b.png", scene.draw(0)[0])
    result = haulcam("detect", tmp_path, "--json")
    assert result.returncode == 1
    assert "a.jpg: not a picture" in result.stderr
    assert json.loads(result.stdout)["detections"] == []


def test_min_score_overrides_the_bundle(haulcam, scene, tmp_path):
    cv2.imwrite(tmp_path / "a.png", scene.draw(30)[0][..., ::-1])
    assert haulcam.json("detect", tmp_path, "--min-score", 1)["detections"] == []


@pytest.mark.parametrize(("name", "complaint"), [("absent.jpg", "no such"), (".", "no pictures")])
def test_nothing_to_read_is_an_error(haulcam, tmp_path, name, complaint):
    assert complaint in haulcam.refusal("detect", tmp_path / name)
