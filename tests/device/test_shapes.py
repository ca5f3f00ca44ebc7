import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from device.cameras.picamera import PairedFrame
from device.cropping import OUTSIDE, cut, levelled, mapped, window
from device.examiner import Examiner
from device.frame import RgbFrame
from device.readings import Reading, decide
from device.shapes import folded, midline, path_length, peaks, polygon_area, traced, unfolded
from device.yuv import YuvFrame, colour_matrix
from haulcam.bundle import Bundle, load
from haulcam.stages import UNKNOWN, Attribute, Measurement, Outline, Points

SEX = Attribute(file="f", side=32, margin=0, classes=["crab"], least_confidence=0.7, name="sex",
                values=["female", "male"])  # fmt: skip
angles = st.floats(0, 2 * np.pi)


def stage(stretch, margin=0.1):
    return Outline(
        file="f", side=64, margin=margin, stretch=stretch, classes=[], least_confidence=0
    )


def spot(size, centre, spread):
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    return np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * spread**2))


def centre_of(grey):
    moments = cv2.moments(grey.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


@given(st.floats(30, 150), st.floats(30, 150), st.floats(-0.2, 0.2), st.booleans())
def test_a_point_in_a_crop_maps_back_to_its_place(width, height, shift, stretch):
    place = np.array([160 + shift * width, 120 - shift * height])
    picture = np.dstack([255 * spot((320, 240), place, 3)] * 3).astype(np.uint8)
    box = np.array([160 - width / 2, 120 - height / 2, 160 + width / 2, 120 + height / 2])
    view = window(box, stage(stretch))
    found = centre_of(RgbFrame(picture).cut(view, 64)[..., 0]) / 64
    assert mapped(found, view) == pytest.approx(place, abs=0.15)


@pytest.mark.parametrize("turns", range(4))
def test_a_video_frame_is_cut_as_its_upright_picture_is(turns):
    rng = np.random.default_rng(turns)
    coarse = rng.integers(90, 170, (3, 6, 8), np.uint8)
    sizes = (160, 120), (80, 60), (80, 60)
    planes = tuple(cv2.resize(plane, size) for plane, size in zip(coarse, sizes, strict=True))
    shown = (120, 200) if turns % 2 else (200, 120)  # the stored pixels are not square
    frame = YuvFrame(planes, colour_matrix(True, False), 0, 0, shown, turns)
    view = window(np.array([20, 30, 90, 80]), stage(stretch=False))
    expected = cut(frame.rgb(shown), view, 64)
    assert np.abs(frame.cut(view, 64).astype(int) - expected).mean() < 1.5
    beyond = frame.cut(window(np.array([-90, -90, -50, -50]), stage(stretch=False)), 64)
    assert np.abs(beyond.astype(int) - OUTSIDE).max() <= 1
    dark = YuvFrame(tuple(plane * 0 for plane in planes), frame.matrix, 0, 0, (50, 30))
    assert (PairedFrame(frame, dark).cut(view, 64) == frame.cut(view, 64)).all()


def test_a_dim_crop_is_levelled_to_the_same_as_a_bright_one():
    bright = np.random.default_rng(0).integers(40, 200, (32, 32, 3), np.uint8)
    assert np.abs(levelled(bright).astype(int) - levelled(bright // 3)).max() <= 4
    assert (levelled(np.zeros((8, 8, 3), np.uint8)) == OUTSIDE).all()
    assert not np.ptp(levelled(bright, grey=True), axis=2).any()


@given(st.floats(4, 28), st.floats(4, 28))
def test_a_peak_is_found_to_a_fraction_of_a_cell(x, y):
    bell = 8 + np.log(spot((32, 32), (x, y), 1) + 1e-9)
    logits = np.dstack([bell, np.maximum(bell, bell[::-1, ::-1]), bell - 20])
    xy, confidence = peaks(unfolded(folded(logits, 2), 3))
    assert xy[0] * 32 == pytest.approx((x, y), abs=0.02)
    assert confidence[0] > 0.99
    assert confidence[1] < 0.51 or max(abs(x - 16), abs(y - 16)) < 4  # a head, or a tail?
    assert confidence[2] < 0.01


@given(st.floats(0.15, 0.45), st.floats(0.1, 0.3), angles)
def test_an_outline_has_the_area_and_place_of_its_mask(long, short, angle):
    cells = (np.arange(48) + 0.5) / 48 - 0.5
    z = (cells + 1j * cells[:, None]) * np.exp(1j * angle)
    logits = (40 * (1 - np.hypot(z.real / long, z.imag / short))).astype(np.float32)
    polygon, confidence = traced(logits)
    assert polygon_area(polygon) == pytest.approx(np.pi * long * short, rel=0.02)
    assert (polygon.min(axis=0) + polygon.max(axis=0)) / 2 == pytest.approx(0.5, abs=0.005)
    assert confidence > 0.9


def test_a_mask_in_two_pieces_is_doubtful_and_an_empty_one_is_nothing():
    logits = np.full((48, 48), -9, np.float32)
    assert traced(logits) is None
    logits[20:28, 4:22] = logits[20:28, 28:44] = 9
    assert traced(logits)[1] < 0.6


@given(st.floats(0.01, 5), st.floats(0.03, 0.09), angles, st.integers(0, 119), st.booleans())
def test_length_follows_the_body_however_it_is_curled(curl, girth, angle, start, backwards):
    along = np.linspace(0, 1, 60)
    heading = np.exp(1j * (angle + curl * along))
    spine = 300 * heading / (1j * curl)
    flank = 300j * heading * girth * np.sin(np.pi * along**0.7) ** 0.6
    rim = np.roll(np.r_[spine + flank, (spine - flank)[::-1]], start)[:: -1 if backwards else 1]
    assert path_length(midline(np.c_[rim.real, rim.imag])) == pytest.approx(300, rel=0.025)


@pytest.mark.parametrize(("right", "width"), [((18, 12), 60), ((6.4, 12), None)])
def test_two_points_found_in_one_place_give_no_length(right, width):
    points = Points(file="f", side=96, margin=0, classes=["crab"], least_confidence=0.5,
                    points=["left", "right"],
                    measurements=[Measurement("width", ["left", "right"], ["crab"])])  # fmt: skip
    maps = np.dstack([8 + np.log(spot((24, 24), xy, 1) + 1e-9) for xy in ((6, 12), right)])
    model = Bundle(replace(load("crustaceans").manifest, stages=[points]), {})
    examiner = Examiner(model, [lambda _: folded(maps, 2)])
    frame = RgbFrame(np.zeros((200, 200, 3), np.uint8))
    reading = examiner.examine(frame, np.array([40, 40, 160, 160]), "crab")
    assert reading.to_json()["lengths"] == {"width": pytest.approx(width, abs=0.2)}


def sexed(*female):
    return decide(SEX, [Reading(chances={"sex": np.array([p, 1 - p])}) for p in female]).value


def test_views_that_tell_nothing_neither_decide_nor_outvote():
    assert sexed() == sexed(0.6) == sexed(*[0.6] * 50) == UNKNOWN
    assert sexed(0.95, 0.5, 0.48, 0.52) == "female"
    assert sexed(0.1, 0.2) == "male"
    assert sexed(0.95, 0.05) == UNKNOWN
