"""Heat, power, the window, the GPS and the doctor."""

import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import xor

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.frame import RgbFrame
from device.health import gps as gps_module
from device.health.gps import Gps
from device.health.heat import Heat
from haulcam import clock
from haulcam.edits import change_settings
from haulcam.live import read_live
from haulcam.records import Animal, ClockFix
from tests.appliance import units
from tests.appliance.units import ALL_THREE, counter, counts, faults, health, set_sensor
from tests.device.rods import HALF_MM, measuring_bundle
from tests.fleet.servers import HOST, Process, free_port, wait_for

NOON = datetime(2031, 5, 1, 12, tzinfo=UTC)
GPSFAKE = shutil.which("gpsfake")


def test_a_hot_unit_slows_down_and_still_counts(unit, video):
    set_sensor(unit, "class/thermal/thermal_zone0/temp", 79_400)
    set_sensor(unit, "class/hwmon/hwmon1/name", "rpi_volt")
    set_sensor(unit, "class/hwmon/hwmon1/in0_lcrit_alarm", 1)
    with counter(unit, camera={"video": video, "speed": 3}):
        wait_for(lambda: counts(unit) == ALL_THREE)
        now = health(unit)
        assert (now.temperature_c, now.undervoltage) == (79.4, True)
        assert now.fps < 3 * 15 / 2
        assert not unit.clips_folder.exists()
        set_sensor(unit, "class/thermal/thermal_zone0/temp", 60_000)
        wait_for(lambda: faults(unit) & {"hot", "undervoltage"} == {"undervoltage"})
    assert [units.alerts(unit).count(code) for code in ("hot", "undervoltage")] == [1, 1]


def test_heat_does_not_flap():
    heat, levels = Heat(), []
    for temperature_c in (70, 77, 76, 77, 74.5, 73.9, 83, 80, 60):
        heat.update(temperature_c)
        levels.append(heat.level)
    assert levels == [0, 2, 2, 2, 2, 1, 3, 3, 0]


def test_a_fogged_window_is_reported(unit, scene, film):
    clear = [RgbFrame(scene.draw(0)[0], n, n / 15) for n in range(15)]
    fog = RgbFrame(np.full_like(scene.backdrop, 150), 15, 1)
    with counter(unit, camera={"video": film([*clear, fog]), "speed": 20}):
        wait_for(lambda: "window" in faults(unit))
        assert "Wipe the window" in health(unit).faults[0].text


def report(time, mode=3):
    return json.dumps({"class": "TPV", "mode": mode, "time": time.isoformat()}).encode()


@pytest.fixture
def gps(monkeypatch):
    monkeypatch.setattr(gps_module, "system_clock", lambda: clock.Stamp("b", 5000, 0, False))
    return Gps()


def test_time_is_trusted_only_from_fixes_that_agree(gps):
    rolled_over = NOON - timedelta(weeks=1024)
    for line in [report(NOON, mode=1), report(rolled_over)] * 3:
        gps.take(line)
    for days in range(3):
        gps.take(report(NOON + timedelta(days=days)))
    assert not gps.clock().trusted
    for _ in range(3):
        gps.take(report(NOON))
    assert gps.clock() == clock.Stamp("b", 5000, NOON.timestamp() * 1000, True)


ANYTHING = st.none() | st.integers() | st.floats() | st.text()


@given(st.dictionaries(st.sampled_from(["mode", "time", "lat", "lon"]), ANYTHING), st.binary())
def test_nothing_from_gpsd_gives_an_impossible_position(fields, noise):
    gps = Gps()
    gps.take(noise)
    gps.take(json.dumps({"class": "TPV"} | fields).encode())
    assert gps.position is None or (abs(gps.position[0]) <= 90 and abs(gps.position[1]) <= 180)


@pytest.fixture
def gpsd(tmp_path):
    """Debian's gpsd, fed a boat that lies at 52.4 N, 4.1 W from noon on 1 May 2031."""
    if not GPSFAKE:
        pytest.skip("gpsfake is not installed")
    lines = []
    for second in range(600):
        time = f"{NOON + timedelta(seconds=second / 5):%H%M%S.%f}"[:9]
        for text in (
            f"GPGGA,{time},5224.000,N,00406.000,W,1,08,0.9,3.0,M,46.9,M,,",
            f"GPRMC,{time},A,5224.000,N,00406.000,W,2.0,84.4,010531,,",
        ):
            lines.append(f"${text}*{reduce(xor, text.encode()):02X}\r\n")
    (tmp_path / "boat.nmea").write_text("".join(lines))
    port = free_port()
    command = [GPSFAKE, "-q", "-1", "-n", "-c", "0.1", "-P", port, tmp_path / "boat.nmea"]
    options = {"start_new_session": True, "env": {"PATH": "/usr/sbin:/usr/bin", "TMPDIR": tmp_path}}
    with Process(command, tmp_path / "gpsfake.log", **options) as process:
        yield f"{HOST}:{port}"
        os.killpg(process.child.pid, signal.SIGINT)
        process.child.wait(30)


def test_gpsd_gives_the_area_and_the_time_and_no_position_is_kept(unit, video, gpsd):
    change_settings(unit, {"position": {"gpsd": gpsd}})
    with counter(unit, camera={"video": video, "speed": 2, "loop": True}):
        wait_for(lambda: health(unit).gps == "fix" and read_live(unit).stamp.trusted)
        earlier = len(units.records(unit, Animal))
        (record, *_) = wait_for(lambda: units.records(unit, Animal)[earlier:])
        wait_for(lambda: units.records(unit, ClockFix))  # written at the next check of health
    assert (record.area, record.stamp.trusted) == ("33E5", True)
    if not clock.system_clock().trusted:
        assert clock.to_iso(record.stamp.wall_ms).startswith("2031-05-01T12:0")
    assert len(units.records(unit, ClockFix)) == 1
    kept = [path.read_bytes() for path in unit.folder.glob("ledger.db*")]
    assert not any(b"52.4" in content and b"-4.1" in content for content in kept)


def doctor(unit, **stand_ins):
    command = [sys.executable, "-m", "haulcam", "doctor", "--data", unit.folder, "--json"]
    result = subprocess.run(command, capture_output=True, env=units.environment(unit, **stand_ins))
    assert not result.stderr
    return result.returncode, {finding["check"]: finding for finding in json.loads(result.stdout)}


def test_the_doctor_passes_a_sound_unit_running_or_not(unit, video, gpsd, broker):
    change_settings(unit, {"position": {"gpsd": gpsd}, "sync": {"broker": str(broker)}})
    status, found = doctor(unit, camera={"video": video})
    assert status == 0
    assert [name for name in found if found[name]["verdict"] != "ok"] == ["counter"]
    assert "no Coral" in found["processor"]["found"]
    with counter(unit, camera={"video": video}):
        wait_for(lambda: health(unit).counting)
        status, found = doctor(unit)
    assert {finding["verdict"] for finding in found.values()} == {"ok"}


def test_the_doctor_says_why_nothing_is_measured(unit, video, tmp_path):
    measuring_bundle().write(model := tmp_path / "measuring.haulcam")
    rule = {"species": "crab", "measurement": "width", "min_mm": 140}
    for changes, reason in (
        ({"model": str(model)}, "not calibrated"),
        ({"calibration": msgspec.to_builtins(HALF_MM)}, "640x360, which the camera does not give"),
        ({"landing": [rule]}, "only body_length"),
    ):
        change_settings(unit, changes)
        assert reason in doctor(unit, camera={"video": video})[1]["sizes"]["found"]


def test_the_doctor_says_how_to_mend_each_fault(unit):
    change_settings(unit, {"model": "gone", "sync": {"broker": f"mqtt://{HOST}:{free_port()}"}})
    unit.ledger_path.write_bytes(b"\xff" * 8192)
    status, found = doctor(unit)
    sick = {name for name in found if found[name]["verdict"] == "fault"}
    assert (status, sick) == (1, {"camera", "model", "processor", "sizes", "storage", "broker"})
    assert all(found[name]["mend"] for name in sick)
