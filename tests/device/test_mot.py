"""`haulcam track`."""

import pytest

ROWS = [
    [frame, -1, 10.5 + 12 * frame, 300, 120, 60, 0.9, -1, -1, -1]
    for frame in range(1, 61)
    if not 20 < frame < 28
] + [[40, -1, 900, 50, 80, 40, 0.7, -1, -1, -1]]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


@pytest.fixture
def track(haulcam, tmp_path):
    def run(text, call=haulcam.ok):
        (tmp_path / "det.txt").write_bytes(text.encode())
        return call("track", tmp_path / "det.txt", "--fps", 30, "--size", "1280x720")

    return run


def test_gaps_are_filled_and_a_lone_box_is_dropped(track):
    rows = [[float(value) for value in line.split(",")] for line in track(CLEAN).splitlines()]
    assert [row[:3] for row in rows] == [[frame, 1, 10.5 + 12 * frame] for frame in range(1, 61)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "frame,id,x,y,w,h,conf\n" + CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " "),
        "".join(reversed(CLEAN.splitlines(keepends=True))),
    ],
    ids=["windows", "header", "decimal commas", "spaces", "any order"],
)
def test_files_as_people_save_them_give_the_same_tracks(track, text):
    assert track(text) == track(CLEAN)


def test_no_detections_give_no_tracks(track):
    assert track("") == ""


@pytest.mark.parametrize(
    "row", ["1,-1,2,3", "1,-1,a,3,4,5,1", "1,-1,nan,3,4,5,1", "1,-1,2,3,4,5,87"]
)
def test_a_bad_row_is_named(haulcam, track, row):
    assert "line 2" in track(f"1,-1,2,3,4,5,0.5\n{row}\n", haulcam.refusal)
