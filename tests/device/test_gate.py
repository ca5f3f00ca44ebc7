"""The gate, on drawn weather: it must sleep through it, and still wake for an animal."""

import cv2
import numpy as np
import pytest

from device.frame import RgbFrame
from device.glance import glance_at
from device.pipeline import Pipeline
from device.simulator import props, scripts
from device.simulator.animals import crab
from device.simulator.canvas import clouds, paste, relight
from device.visibility import PLAINER_S, Stretch, Visibility
from haulcam.settings import Counting
from tests.device.scenes import SIZE, Oracle, boxes, lying, oracle_for, table_with

FPS = 15
BOARD = props.board(np.random.default_rng(1), SIZE)
CRAB = crab(np.random.default_rng(1))
PATCHES = clouds(np.random.default_rng(1), (400, 36), 12)


def still(picture, t, rng):
    return cv2.add(picture, rng.integers(0, 12, picture.shape, np.uint8))


def exposure_jumps(picture, t, rng):
    return cv2.convertScaleAbs(picture, alpha=(1, 0.5, 1.15)[int(t) % 3])


def sun_and_cloud(picture, t, rng):
    return relight(picture, 0.55 + 0.5 * PATCHES[:, int(t * 10) :][:, :64])


def rolling(picture, t, rng):
    """The hard edge of the wheelhouse's shadow swings across the table."""
    edge = int(200 + 70 * np.sin(t * 1.6))
    picture[:, :edge] = picture[:, :edge] * 0.6
    return picture


def vibration(picture, t, rng):
    shift = np.c_[np.eye(2), rng.uniform(-3, 3, 2)]
    return cv2.warpAffine(picture, shift, SIZE, borderMode=cv2.BORDER_REPLICATE)


def rain(picture, t, rng):
    streaks = picture.copy()
    for x, y in rng.integers(0, SIZE, (40, 2)).tolist():
        cv2.line(streaks, (x, y), (x + 4, y + 25), (230, 230, 235), 1)
    return cv2.addWeighted(picture, 0.5, streaks, 0.5, 0)


@pytest.mark.parametrize(
    "weather", [still, exposure_jumps, sun_and_cloud, rolling, vibration, rain]
)
def test_weather_neither_keeps_the_gate_awake_nor_blinds_it(weather):
    rng = np.random.default_rng(0)
    looked_at = []
    oracle = Oracle(["crab"], lambda index: looked_at.append(index) or boxes())
    pipeline = Pipeline(oracle, Counting())
    for index in range(304):
        picture = BOARD.copy()
        if index >= 300:
            paste(picture, CRAB, (220, 200), 150)
        pipeline.step(RgbFrame(weather(picture, index / FPS, rng), index, index / FPS))
    assert sum(150 <= index < 300 for index in looked_at) <= 15
    assert looked_at[-1] >= 300


def test_a_resting_animal_is_looked_at_seldom_and_an_empty_table_never():
    scene = table_with(lying("crab", 1, 41), duration_s=55, fps=5)
    oracle, looked_s = oracle_for(scene), []
    pipeline = Pipeline(oracle, Counting())
    for frame in scene:
        before = pipeline.frames_detected
        pipeline.step(frame)
        looked_s += [frame.time_s] * (pipeline.frames_detected - before)
    assert 5 <= sum(10 < time_s < 40 for time_s in looked_s) <= 30
    assert max(looked_s) < 44


def stretches(frames, profile):
    events = Pipeline(Oracle(["fish"], lambda index: boxes()), Counting(profile)).run(frames)
    return [event for event in events if isinstance(event, Stretch)]


@pytest.mark.parametrize(
    ("spoil", "blindness"),
    [
        (lambda picture: picture // 16, "dark"),
        (lambda picture: cv2.blur(picture, (99, 99)) // 2 + 100, "obscured"),
        (lambda picture: np.full_like(picture, 90), "obscured"),
    ],
)
def test_poor_visibility_is_marked_from_its_start_to_its_end(spoil, blindness):
    spoiled = spoil(BOARD)
    frames = (RgbFrame(spoiled if 100 <= i < 200 else BOARD, i, i / 10) for i in range(301))
    found = stretches(frames, "table")
    assert [stretch.blindness for stretch in found] == [None, blindness, None]
    assert (found[1].start_s, found[1].end_s) == pytest.approx((10, 20), abs=0.5)
    assert sum(stretch.end_s - stretch.start_s for stretch in found) == pytest.approx(30)


@pytest.mark.parametrize(
    ("change", "animals", "recovers"),
    [
        (lambda picture: picture[::-1] // 4 + 150, False, True),
        (lambda picture: cv2.GaussianBlur(picture, (0, 0), 10) // 2 + 100, False, False),
        (lambda picture: cv2.GaussianBlur(picture, (0, 0), 10) // 2 + 100, True, True),
        (lambda picture: np.full_like(picture, 90), True, False),
    ],
    ids=["a plainer board", "mist", "a smooth board on which animals show", "a cover"],
)
def test_a_plainer_scene_becomes_the_usual_and_a_misted_one_does_not(change, animals, recovers):
    before, after = (glance_at(RgbFrame(one), (72, 40)) for one in (BOARD, change(BOARD)))
    visibility, seen = Visibility(0), {}
    for time_s in range(round(PLAINER_S) + 100):
        empty = not animals or time_s % 30 < 25
        visibility.update(before if time_s < 20 else after, time_s, empty)
        seen[time_s] = visibility.blindness
    assert seen[30] == seen[PLAINER_S] == "obscured"
    assert visibility.blindness == (None if recovers else "obscured")


def test_sediment_in_a_trawl_is_marked():
    scene = scripts.trawl(1, 10, fps=5)
    (blind,) = [stretch for stretch in stretches(scene, "trawl") if stretch.blindness]
    start_s, end_s = scene.sediment_s[0]
    assert start_s < blind.start_s < blind.end_s < end_s
