"""The starters on real pictures and video."""

import pytest


def test_the_crustaceans_starter_scores_well(haulcam, real_data):
    scores = haulcam.json("evaluate", "crustaceans", real_data / "crustaceans")
    assert (scores["split"], scores["images"]) == ("test", 174)
    assert scores["mAP50"] >= 95


def test_the_table_video_counts_right(haulcam, real_data):
    scores = haulcam.json("evaluate", "crustaceans", real_data / "table-video/table.mp4")
    assert all(abs(one["error"]) <= 1 and one["f"] > 0.95 for one in scores["classes"].values())


def test_the_chute_video_counts_right(haulcam, real_data):
    counts = haulcam.json("count", real_data / "chute/chute.avi", "--model", "fish")["counts"]
    assert counts["fish"] == pytest.approx(27, abs=1)


@pytest.mark.parametrize("clip", ["weed-1", "weed-2", "weed-3"])
def test_weed_is_not_counted(haulcam, real_data, clip):
    video = real_data / f"river-clips/{clip}.mp4"
    assert haulcam.json("count", video, "--model", "fish")["counts"] == {"fish": 0}
