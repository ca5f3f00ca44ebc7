"""`haulcam bench`, on the stand-in camera and board."""

import json
import subprocess
import sys

from haulcam.edits import change_settings
from tests.appliance.units import environment, set_sensor, variant
from tests.device.rods import measuring_bundle


def bench(unit, *options, camera=None):
    command = [sys.executable, "-m", "haulcam", "bench", "--data", unit.folder, *options]
    return subprocess.run(command, env=environment(unit, camera), capture_output=True, text=True)


def test_a_unit_that_keeps_up_is_told_so_and_is_left_as_it_was(unit, tmp_path):
    measuring_bundle().write(model := tmp_path / "measuring.haulcam")
    change_settings(unit, {"camera": {"fps": 2}})
    set_sensor(unit, "class/thermal/thermal_zone0/temp", 75000)
    before = sorted(unit.folder.rglob("*"))
    result = bench(unit, "--source", "simulator", "--model", model, "--seconds", "2")
    assert result.returncode == 0, result.stdout + result.stderr
    for words in ("704x396 at 2 frames", "Measuring", "keeps up with a simulated", "Shade the box"):
        assert words in result.stdout
    assert sorted(unit.folder.rglob("*")) == before


def test_a_slow_model_fails_however_little_moves(unit, video, tmp_path):
    options = "--model", variant(tmp_path, "slow"), "--profile", "chute", "--seconds", "3"
    result = bench(unit, *options, "--json", camera={"video": video})
    found = json.loads(result.stdout)
    assert (result.returncode, found["keeps_up"], found["simulated_camera"]) == (1, False, False)
    assert (found["wanted_fps"], found["camera_fps"]) == (30, 15)
    assert "slower than asked" in found["advice"][1]


def test_it_needs_the_camera_to_itself(unit):
    assert "--source simulator" in bench(unit).stderr
    with unit.sole_counter():
        assert "systemctl stop haulcam-count" in bench(unit).stderr
