"""`haulcam detect`, and the pictures that people really have."""

import json
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from device.photograph import Photograph, jpeg_size
from device.pictures import read_picture, resize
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


@pytest.mark.parametrize("size", [(1803, 1201), (1802, 1801), (1000, 3605)])
@pytest.mark.parametrize(("orientation", "progressive"), [(1, False), (3, True), (6, False)])
def test_a_large_jpeg_is_the_same_picture_however_it_is_decoded(
    scene, tmp_path, size, orientation, progressive
):
    exif, path = Image.Exif(), tmp_path / "large.jpg"
    exif[0x0112] = orientation
    Image.fromarray(resize(scene.draw(30)[0], size)).save(path, exif=exif, progressive=progressive)
    photograph, whole = Photograph(path), read_picture(path)
    assert np.array_equal(photograph.rgb(photograph.size), whole)
    assert cv2.absdiff(photograph.rgb((320, 192)), resize(whole, (320, 192))).mean() < 2


@given(st.lists(st.sampled_from([b"\xff", b"\xff\xc0", b"\xff\xe1", b"\0\2"]) | st.binary()))
def test_any_bytes_have_a_size_or_none(parts):
    assert all(0 <= side < 2**16 for side in jpeg_size(b"\xff\xd8" + b"".join(parts)) or ())


def test_a_picture_past_the_limit_is_refused_by_its_header(haulcam, tmp_path):
    jpeg = cv2.imencode(".jpg", np.zeros((24, 40, 3), np.uint8))[1].tobytes()
    vast = jpeg.replace(struct.pack(">HH", 24, 40), struct.pack(">HH", 16000, 16000), 1)
    (tmp_path / "vast.jpg").write_bytes(vast)
    assert "over 250 megapixels" in haulcam.refusal("detect", tmp_path)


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
