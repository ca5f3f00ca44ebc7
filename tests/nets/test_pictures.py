"""Drawn nets and their labels, training windows, tiles, and what one view tells of a hole."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from device.frame import RgbFrame
from device.nets.mesh import mesh_area
from device.nets.portrait import portray
from device.pictures import encode_jpeg
from device.simulator.nets.lattice import Lattice, as_xy
from device.simulator.nets.stills import draw_still
from device.simulator.nets.twine import bars_of
from device.tiling import detect_tiled, scales
from haulcam.bundle import Tiling
from haulcam.detections import Detections, area, iou
from trainer.augmentations import Dice, expand
from trainer.dataset import Sample
from trainer.netting import INPUT, WINDOW, Windows, tiling_for

TILING = tiling_for(INPUT, WINDOW)


def grid(pitch, degrees=0, side=480):
    """Light twine on dark water."""
    places = (np.arange(side) + 1j * np.arange(side)[:, None]) * np.exp(1j * np.radians(degrees))
    twine = (places.real % pitch < 2) | (places.imag % pitch < 2)
    return np.where(twine, 200, 40).astype(np.uint8)


def bright_boxes(rgb):
    mask = (rgb[..., 0] > 190).astype(np.uint8)
    left, top, width, height = cv2.connectedComponentsWithStats(mask)[2][1:, :4].T
    return np.c_[left, top, left + width, top + height].astype(float)


def look(frame):
    """A network that sees bright squares of at least 8 pixels."""
    assert frame.size[0] <= INPUT[0] and frame.size[1] <= INPUT[1]
    xyxy = bright_boxes(frame.rgb(frame.size))
    xyxy = xyxy[area(xyxy) >= 64]
    return Detections(xyxy, np.full((len(xyxy), 1), 0.9))


@given(st.integers(0, 10**6), st.sampled_from(["break", "tear", "hole"]), st.floats(2, 12))
def test_a_label_holds_the_cut_bars_and_no_whole_one(seed, kind, length):
    rng = np.random.default_rng(seed)
    lattice = Lattice(rng, 22 * np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]), 0)
    bars, _ = bars_of(lattice, 0)
    if hole := lattice.plan_hole(rng, kind, 0j, length):
        rim = as_xy(lattice.outline(hole))
        near = np.flatnonzero(np.abs(bars[:, 0]) < 2 * length + 4)
        middles = as_xy(bars[near].mean(axis=1)).tolist()
        within = near[[cv2.pointPolygonTest(rim, middle, True) > 0.05 for middle in middles]]
        lattice.tear(rng, hole)
        assert within.size
        assert within.tolist() == np.flatnonzero(bars_of(lattice, 0)[1]).tolist()


def test_drawn_nets_repeat_by_seed_and_hold_every_kind_of_damage():
    size = 240, 192
    stills = [draw_still(np.random.default_rng(seed), size) for seed in range(24)]
    assert (draw_still(np.random.default_rng(5), size).rgb == stills[5].rgb).all()
    assert {kind for still in stills for kind in still.kinds} == {"break", "tear", "hole"}
    assert any(not still.outlines for still in stills)
    corners = np.vstack([outline for still in stills for outline in still.outlines])
    assert (corners >= 0).all() and (corners <= size).all()


def test_a_window_keeps_its_label_on_the_hole(tmp_path):
    rgb = np.zeros((720, 1280, 3), np.uint8)
    rgb[200:290, 700:850] = 255
    (tmp_path / "net.jpg").write_bytes(encode_jpeg(rgb, 95))
    box = np.array([[700, 200, 850, 290]]) / (1280, 720, 1280, 720)
    sample = Sample(tmp_path / "net.jpg", box, np.zeros(1, int))
    dice = Dice(np.random.default_rng(0), expand(["all"]) - {"geometric"})
    windows = Windows([sample], np.ones(1), (INPUT, WINDOW), dice)
    labelled = [one for one in (windows.compose() for _ in range(60)) if len(one.xyxy)]
    assert 40 < len(labelled) < 60
    for window in labelled:
        assert window.rgb.shape == (*WINDOW, 3)
        assert bright_boxes(window.rgb) == pytest.approx(window.xyxy, abs=1.5)


@given(st.integers(24, 700), st.floats(0, 1), st.floats(0, 1))
def test_tiles_find_an_object_of_any_size_once_wherever_it_lies(side, x, y):
    left, top = int(x * (1280 - side)), int(y * (720 - side))
    rgb = np.zeros((720, 1280, 3), np.uint8)
    rgb[top : top + side, left : left + side] = 255
    found = detect_tiled(look, RgbFrame(rgb), INPUT, TILING)
    assert len(found) == 1
    assert iou(found.xyxy, np.array([[left, top, left + side, top + side]])).item() > 0.7


def test_only_tiles_see_the_smallest_hole():
    rgb = np.zeros((720, 1280, 3), np.uint8)
    rgb[350:365, 632:647] = 255
    assert len(detect_tiled(look, RgbFrame(rgb), INPUT, TILING)) == 1
    assert not len(detect_tiled(look, RgbFrame(rgb), INPUT, Tiling([1.0], TILING.largest_px)))


@given(st.integers(1, 8000), st.integers(1, 8000))
def test_the_work_for_a_frame_is_bounded(width, height):
    sizes = scales((width, height), INPUT, TILING)
    assert sizes == sorted(set(sizes))
    assert min(sizes[0]) > 0 and (np.array(sizes[-1]) < np.multiply(INPUT, 2)).all()


@settings(max_examples=20)
@given(st.integers(8, 30), st.integers(0, 89))
def test_a_mesh_is_sized_at_any_angle(pitch, degrees):
    box = 240 + 1.5 * pitch * np.array([-1, -1, 1, 1])
    assert mesh_area(grid(pitch, degrees), box) == pytest.approx(pitch**2, rel=0.2)


def test_an_outline_follows_the_opening_and_is_sized_in_meshes():
    grey = grid(16)
    grey[162:256, 162:208] = grey[210:256, 162:256] = 40  # an L of 27 meshes
    frame = RgbFrame(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))
    portrait = portray(frame, np.array([161.0, 161, 257, 257]), "damage", None)
    outline = portrait.outline.astype(np.float32)
    assert cv2.pointPolygonTest(outline, (172, 245), False) > 0
    assert cv2.pointPolygonTest(outline, (240, 178), False) < 0
    assert portrait.meshes == pytest.approx(27, rel=0.15)


def test_with_no_mesh_in_view_no_size_is_guessed():
    rgb = np.random.default_rng(0).integers(80, 120, (300, 400, 3), np.uint8)
    assert portray(RgbFrame(rgb), np.array([150.0, 100, 230, 170]), "damage", None).meshes is None
