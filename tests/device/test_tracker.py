import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.tracker import Tracker
from device.tuning import PROFILES
from tests.device.scenes import SIZE, boxes, tracks

RATES = [7.5, 15, 30, 60]


def drifting(fps, lanes=(180,), hidden=(0, 0), seconds=3):
    """Animals that cross the picture, unseen between two times."""
    times = np.arange(0, seconds, 1 / fps)
    return [
        boxes() if hidden[0] <= t < hidden[1] else boxes(*((60 + 170 * t, y) for y in lanes))
        for t in times
    ]


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("lanes", [(180,), (100, 260)])
class TestOneAnimalHasOneTrack:
    """Field fault: an object that is detected now and then gets several identities."""

    def test_through_dropped_detections(self, fps, lanes):
        frames = [found if i % 2 else boxes() for i, found in enumerate(drifting(fps, lanes))]
        assert len(tracks("trawl", frames, fps)) == len(lanes)

    def test_through_an_occlusion(self, fps, lanes):
        assert len(tracks("trawl", drifting(fps, lanes, hidden=(1, 2.2)), fps)) == len(lanes)

    def test_through_a_pause_of_the_gate(self, fps, lanes):
        rest = [boxes(*((300, y, 120) for y in lanes))] * int(fps)
        assert len(tracks("table", rest + [None] * int(300 * fps) + rest, fps)) == len(lanes)


@pytest.mark.parametrize("profile", PROFILES)
def test_flickers_on_opposite_sides_make_no_track(profile):
    """Field fault: unconfirmed detections that share an identity add up to a phantom."""
    frames = [boxes()] * 1000
    frames[::12] = [boxes((40 + 560 * (i % 2), 180, 40)) for i in range(84)]
    assert tracks(profile, frames, 15) == []


def test_crossing_animals_keep_their_identities():
    frames = [boxes((40 + 9 * i, 170), (600 - 9 * i, 190)) for i in range(60)]
    ends = sorted((track.first.x, track.last.x) for track in tracks("trawl", frames, 30))
    assert ends == [(40, 571), (600, 69)]


def test_the_class_is_settled_by_all_the_evidence():
    frames = [boxes((60 + 6 * i, 180, 60, 0.9, int(i >= 8)), classes=2) for i in range(40)]
    (track,) = tracks("trawl", frames, 30)
    assert track.class_id == 1
    assert track.score == pytest.approx(0.9 * 32 / 40)


def test_the_class_cost_does_not_grow_with_age():
    def cost(length):
        frames = [boxes((300, 180, 60, 0.9, i % 4 == 0), classes=2) for i in range(length)]
        return tracks("trawl", frames, 30)[0].class_cost(0)

    assert cost(20) == pytest.approx(cost(400)) == pytest.approx(0.25)


def test_an_animal_of_another_class_does_not_take_over_a_track():
    first = [boxes((300, 180, 60, 0.9, 0), classes=2)] * 30
    second = [boxes((335, 180, 60, 0.9, 1), classes=2)] * 30
    assert sorted(track.class_id for track in tracks("trawl", first + second, 30)) == [0, 1]


def test_low_scores_continue_a_track_but_start_none():
    scores = [0.9] * 20 + [0.2] * 150 + [0.9] * 20
    frames = [boxes((50 + 2 * i, 100, 60, s), (300, 280, 60, 0.3)) for i, s in enumerate(scores)]
    (track,) = tracks("trawl", frames, 30)
    assert track.hits == len(frames)


def test_the_halves_either_side_of_a_hand_are_one_animal():
    whole, halves = boxes((320, 180, 300)), boxes((230, 180, 110), (410, 180, 110))
    assert len(tracks("table", [whole] * 15 + [halves] * 20 + [whole] * 15, 15)) == 1


places = st.tuples(st.floats(0, 640), st.floats(0, 360), st.floats(1, 400), st.floats(0, 1))


@given(
    st.sampled_from(list(PROFILES)),
    st.lists(st.tuples(st.floats(0, 2), st.lists(places, max_size=6)), max_size=40),
)
def test_every_track_ends_once_and_soon(profile, frames):
    tracker = Tracker(PROFILES[profile], SIZE, 0.4)
    ended, time_s = [], 0.0
    for index, (step_s, objects) in enumerate(frames + [(0.1, [])] * 60):
        time_s += step_s
        ended += tracker.update(boxes(*objects), index, time_s)
    assert not tracker.tracks
    assert not tracker.waiting
    assert len({track.number for track in ended}) == len(ended)
    assert sum(track.hits for track in ended) <= sum(len(objects) for _, objects in frames)
