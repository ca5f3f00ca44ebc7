import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.pictures import encode_jpeg
from haulcam.errors import HaulcamError
from tests.device.scenes import Oracle, boxes
from trainer.box_scores import score_boxes
from trainer.count_scores import matched_visits, score_counts
from trainer.dataset import Sample
from trainer.truth import Visit, read_truth

TRUTH = "class,first_frame,last_frame\ncrab,10,20\nlobster,30,40\n"


@pytest.mark.parametrize(
    ("found", "map50", "map75", "recall"),
    [
        (boxes((25, 50, 40), (75, 50, 40)), 100, 100, 100),
        (boxes((33, 50, 40), (83, 50, 40)), 100, 0, 100),
        (boxes((25, 50, 40)), 50.5, 50.5, 50),
        (boxes(), 0, 0, 0),
    ],
)
def test_box_scores(tmp_path, found, map50, map75, recall):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(np.zeros((100, 100, 3), np.uint8)))
    xyxy = np.array([[0.05, 0.3, 0.45, 0.7], [0.55, 0.3, 0.95, 0.7]])
    sample = Sample(tmp_path / "a.jpg", xyxy, np.array([0, 0]))
    scores = score_boxes(Oracle(["crab"], lambda index: found), [sample])
    assert (scores.map50, scores.map75, scores.recall) == (map50, map75, recall)


def test_a_right_total_from_wrong_animals_scores_badly():
    truth = [Visit("crab", 0, 100), Visit("crab", 200, 300)]
    split = [Visit("crab", 0, 40), Visit("crab", 50, 100)]
    score = score_counts(truth, split, ["crab"])["crab"]
    assert (score.error, score.precision, score.recall, score.f) == (0, 0.5, 0.5, 0.5)


visits = st.lists(
    st.builds(lambda a, n: Visit("crab", a, a + n), st.integers(0, 200), st.integers(0, 30)),
    max_size=12,
)


@given(visits, visits)
def test_matching_is_one_to_one(truth, counted):
    assert matched_visits(truth, truth) == len(truth)
    assert matched_visits(truth, counted) <= min(len(truth), len(counted))
    assert matched_visits(truth, [Visit("crab", 500, 600)]) == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TRUTH.replace("\n", "\r\n") + ",,\r\n",
        "Haul 3\n\n" + TRUTH.replace(",", ";"),
        'Last Frame,Note,Class,First Frame\n20.0,"big, red", Crab ,10\n40,,LOBSTER,30',
    ],
)
def test_truth_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    visits = read_truth(tmp_path / "a.csv", ["crab", "lobster"])
    assert visits == [("crab", 10, 20), ("lobster", 30, 40)]


@pytest.mark.parametrize("row", ["cod,1,2", "crab,5", "crab,9,3", "crab,1.234,2000"])
def test_a_bad_row_of_truth_is_named(tmp_path, row):
    (tmp_path / "a.csv").write_text(TRUTH + row)
    with pytest.raises(HaulcamError, match="line 4"):
        read_truth(tmp_path / "a.csv", ["crab", "lobster"])


def test_evaluate_scores_and_plots_a_simulated_video(haulcam, tmp_path):
    haulcam.ok("simulate", "table", "--animals", 3, "--seed", 5, "--out", tmp_path / "a.mp4")
    scores = haulcam.json(
        "evaluate", "crustaceans", tmp_path / "a.mp4", "--plot", tmp_path / "a.png"
    )
    assert scores["miscount"] == 0
    assert sum(one["true"] for one in scores["classes"].values()) == 3
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
