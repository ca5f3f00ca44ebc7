"""From pictures of a board or a ruler to millimetres, and what is refused."""

import re
import tomllib
import zlib

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from device.calibration.board import PIXELS_A_MM, WIDTH_MM, find_board, sheet_as_pdf
from device.calibration.fit import Ruler, fit_board, fit_rulers
from device.calibration.plane import Plane
from device.calibration.views import read_views
from device.frame import RgbFrame
from device.pictures import read_picture
from haulcam import keys
from haulcam.cli import cli
from haulcam.errors import HaulcamError
from haulcam.settings import check_settings, read_settings
from haulcam.unit import Unit
from tests.device.boards import PLACES, Camera, length_errors

CAMERA = Camera(tilt_deg=25, heading_deg=30, bend=(-0.25, 0.08, 0.001, 0), centre=(0.51, 0.49))
LINE_MM = 240


@pytest.fixture(scope="module")
def pictures():
    return [CAMERA.picture(place, 9 * n, LINE_MM, seed=n) for n, place in enumerate(PLACES)]


def worst_error(calibration, camera=CAMERA):
    return length_errors(camera, Plane(calibration), np.random.default_rng(0)).max()


def fit_of(pictures):
    return fit_board([find_board(picture) for picture in pictures], CAMERA.size, LINE_MM)


def test_the_sheet_has_its_true_size(haulcam, tmp_path):
    haulcam.ok("calibrate", "sheet", tmp_path / "board.png")
    sheet = read_picture(tmp_path / "board.png")
    corners = find_board(sheet)
    assert np.ptp(corners.pixels, axis=0) / PIXELS_A_MM == pytest.approx(
        np.ptp(corners.on_board_mm(WIDTH_MM), axis=0), abs=0.1
    )
    pdf = sheet_as_pdf()
    assert b"MediaBox[0 0 841.890 595.276]" in pdf
    assert zlib.decompress(pdf.split(b">>stream\n")[2]) == sheet[..., 0].tobytes()
    for number, offset in enumerate(re.findall(rb"(\d{10}) 00000 n", pdf), 1):
        assert pdf[int(offset) :].startswith(b"%d 0 obj" % number)


def test_a_shrunken_board_corrects_tilt_and_lens_and_goes_by_card(haulcam, pictures, tmp_path):
    (tmp_path / "shots").mkdir()
    for number, picture in enumerate([*pictures, pictures[0] * 0]):
        cv2.imwrite(tmp_path / f"shots/{number}.png", picture)
    (out := tmp_path / "boat.toml").write_text('vessel = "Puffin"  # ours\n')
    told = haulcam.json(
        "calibrate", "board", tmp_path / "shots", "--line-mm", LINE_MM, "--out", out
    )
    assert (told["views"], told["views_left_out"]) == (5, 0)
    assert told["area_percent"] > 80
    assert "# ours" in out.read_text()
    assert worst_error(read_settings(out).calibration) < 0.005

    unit = Unit.create(tmp_path / "unit")
    keys.trust(unit, keys.make_owner_keys(tmp_path))
    card = "card", tmp_path / "stick", "--key", tmp_path / "owner.key", "--settings", out
    assert "one camera" in haulcam.refusal(*card)
    haulcam.ok(*card, "--unit", unit.id)
    haulcam.ok("update", tmp_path / "stick", "--data", unit.folder)
    assert unit.read_settings().calibration == read_settings(out).calibration


def test_a_video_gives_the_places_where_the_board_lay_still(film, pictures):
    carried = [CAMERA.picture((x, 0.5), 0, LINE_MM, height_mm=80) for x in (0.4, 0.6)]
    shots = [*[pictures[0]] * 3, *carried, *[pictures[1]] * 3]
    views = read_views([film(RgbFrame(shot, n, 0.4 * n) for n, shot in enumerate(shots))])
    assert len(views.corners) == 2
    assert worst_error(fit_board(views.corners, views.size, LINE_MM).calibration) < 0.01


def test_one_view_calibrates_only_its_own_surroundings(pictures):
    fit = fit_of(pictures[:1])
    assert 0.05 < fit.share < 0.5
    assert worst_error(fit.calibration) < 0.01


def test_a_board_that_is_lifted_is_left_out_or_refused(pictures):
    lifted = CAMERA.picture((0.5, 0.7), 0, LINE_MM, height_mm=30)
    fit = fit_of([*pictures, lifted])
    assert (fit.used, fit.left_out) == (5, 1)
    assert worst_error(fit.calibration) < 0.005
    for shots in ([pictures[0], lifted], [CAMERA.picture(line_mm=LINE_MM, curl=2)]):
        with pytest.raises(HaulcamError, match="one flat table"):
            fit_of(shots)


def test_rulers_find_tilt_only_when_there_are_enough():
    camera = Camera(tilt_deg=25, heading_deg=60)
    a, b, c, d = (100, 80), (1150, 70), (1180, 650), (120, 640)
    lines = np.array([(a, b), (b, c), (c, d), (d, a), (a, c), (b, d)], float)
    rulers = [Ruler(*line.ravel(), camera.length_mm(line)) for line in lines]
    assert worst_error(fit_rulers(rulers, camera.size).calibration, camera) < 0.002
    with pytest.raises(HaulcamError, match="if the camera is tilted"):
        fit_rulers(rulers[:2], camera.size)
    with pytest.raises(HaulcamError, match="a length is wrong"):
        fit_rulers([*rulers[1:], rulers[0]._replace(length_mm=500), rulers[4]], camera.size)


@given(st.floats(0, 6.3), st.floats(110, 350), st.floats(20, 2000))
def test_one_ruler_gives_lengths_and_areas(angle, length_px, length_mm):
    end = np.add((640, 360), length_px * np.array([np.cos(angle), np.sin(angle)]))
    plane = Plane(fit_rulers([Ruler(640, 360, *end, length_mm)], (1280, 720)).calibration)
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * length_px + 30
    assert plane.length_mm(square) == pytest.approx(3 * length_mm, rel=1e-3)
    assert plane.area_mm2(square) == pytest.approx(length_mm**2, rel=1e-3)


def test_mistakes_get_one_line_and_write_nothing(pictures, tmp_path):
    for name, picture in (("a", pictures[0]), ("b", pictures[1][:700]), ("c", pictures[0] * 0)):
        cv2.imwrite(tmp_path / f"{name}.png", picture)
    a, b, c, out = (tmp_path / name for name in ("a.png", "b.png", "c.png", "out.toml"))
    for words, arguments in (
        ("--line-mm", ("board", a)),
        ("in millimetres", ("board", a, "--line-mm", 25.2)),
        ("1280x700", ("board", a, b, "--line-mm", 252)),
        ("no board was found", ("board", c, "--line-mm", 252)),
        ("two points and a length", ("ruler", a, "--points", "1,2,3,4")),
        ("outside the picture", ("ruler", a, "--points", "10,10,2000,10,300")),
    ):
        result = CliRunner().invoke(cli, list(map(str, ["calibrate", *arguments, "--out", out])))
        (line,) = result.stderr.splitlines()
        assert result.exit_code
        assert words in line
    assert not out.exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[calibration]\nformat = 1\nmethod = 'board'", "missing required field `size`"),
        ("[[landing]]\nspecies = 'crab'\nmeasurement = 'width'", "give min_mm"),
        ("[[landing]]\nspecies = 'crab'\nminmm = 3", "did you mean 'landing.min_mm'"),
        ("[[landing]]\nspecies = 'crab'\nsex = 'hen'", "must be one of female, male"),
    ],
)
def test_faulty_settings_are_explained(text, words):
    with pytest.raises(HaulcamError, match=words):
        check_settings(tomllib.loads(text), "settings")
