"""Fitting anchors, and turning predictions from them into boxes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.decoding import make_grid
from device.detector import Detector
from device.frame import RgbFrame
from haulcam.bundle import Anchors, Input, Manifest
from trainer.anchors import YOLO_STOCK, k_means, mean_fit, ssd_levels, yolo_levels

sides = st.integers(2, 20).map(lambda n: 32 * n)


def test_k_means_finds_the_shapes_that_are_there():
    shapes = np.array([(12, 30), (40, 20), (50, 55), (60, 140), (200, 90), (250, 220)], float)
    noise = np.random.default_rng(1).normal(1, 0.03, (600, 2))
    assert k_means(shapes.repeat(100, axis=0) * noise) == pytest.approx(shapes, rel=0.03)


@given(st.lists(st.tuples(st.floats(2, 400), st.floats(2, 400)), min_size=1, max_size=30))
def test_any_boxes_give_six_usable_anchors(boxes):
    anchors = k_means(np.array(boxes))
    assert anchors.shape == (6, 2)
    assert (anchors >= 1).all()
    assert 0 < mean_fit(np.array(boxes), anchors) <= 1


@given(sides, sides, st.booleans(), st.data())
def test_a_prediction_is_its_anchor_moved_and_scaled(width, height, ssd, data):
    size = width, height
    levels = ssd_levels(size) if ssd else yolo_levels(YOLO_STOCK)
    raws = [np.zeros((*level.cells(size)[::-1], len(level.sizes), 5), "f") for level in levels]
    number = data.draw(st.integers(0, len(levels) - 1))
    row, column, anchor = (data.draw(st.integers(0, n - 1)) for n in raws[number].shape[:3])
    raws[number][row, column, anchor] = 0.25, -0.25, np.log(0.5), 0, 0.9
    flat = np.vstack([raw.reshape(-1, 5) for raw in raws])
    decoding = Anchors("boxes", "scores", levels)
    assert len(make_grid(decoding, size, flat.shape[:1]).centres) == len(flat)

    manifest = Manifest(name="m", arch="a", classes=["crab"], input=Input(*size), decoding=decoding)
    detector = Detector(manifest, lambda rgb: (flat[:, :4], flat[:, 4:]))
    (box,) = detector.detect(RgbFrame(np.zeros((height, width, 3), np.uint8))).xyxy
    centre = np.array([column + 0.75, row + 0.25]) * size / levels[number].cells(size)
    half = np.multiply(levels[number].sizes[anchor], (0.25, 0.5))
    assert box == pytest.approx(np.clip([*centre - half, *centre + half], 0, size * 2), abs=0.01)


def test_the_command_prints_and_plots(haulcam, tmp_path):
    haulcam.ok("simulate", "table", "--pictures", 30, "--out", tmp_path / "data")
    plot = tmp_path / "anchors.png"
    found = haulcam.json("anchors", tmp_path / "data", "--size", 416, "--plot", plot)
    assert found["size"] == [416, 416]
    assert found["k-means"]["mean_iou"] > found["stock"]["mean_iou"]
    assert plot.read_bytes().startswith(b"\x89PNG")
