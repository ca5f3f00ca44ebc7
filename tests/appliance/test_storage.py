"""Clips, the quota, a full disk and a damaged ledger."""

import os
import shutil
import subprocess
import time

import av
import numpy as np
import pytest

from device.frame import RgbFrame
from device.storage.clips import Clips
from device.storage.quota import trim
from device.storage.scribe import Scribe
from haulcam.clock import Stamp, system_clock
from haulcam.errors import HaulcamError
from haulcam.records import Animal
from sync.database import LedgerError
from sync.ledger import Ledger
from tests.appliance import units
from tests.appliance.units import ALL_THREE, alerts, counter, counts, health, run_to_end
from tests.fleet.servers import wait_for


def film_clips(folder, seconds, moving, animals=lambda time_s: True):
    """The first frame's time and the length of each clip. Brightness tells the time."""
    with Clips(folder, 2, system_clock) as clips:
        for index in range(seconds * 10):
            time_s = index / 10
            frame = RgbFrame(np.full((36, 64, 3), int(time_s * 5), np.uint8), index, time_s)
            clips.step(frame, moving(time_s), animals(time_s))
            wait_for(lambda: clips._work.qsize() < 10, step_s=0.001)
    found = []
    for path in sorted(folder.glob("*.mp4")):
        with av.open(path) as clip:
            frames = list(clip.decode(video=0))
        found.append((frames[0].to_ndarray(format="rgb24").mean() / 5, frames[-1].time))
    return found


def test_clips_begin_before_the_motion_and_end_after_it(tmp_path):
    found = film_clips(tmp_path / "clips", 30, lambda time_s: 5 <= time_s < 8 or 20 <= time_s < 21)
    assert np.array(found) == pytest.approx(np.array([(3, 7), (18, 5)]), abs=0.7)


def test_motion_with_no_animal_does_not_fill_the_card(tmp_path):
    found = film_clips(tmp_path / "clips", 45, lambda _: True, lambda time_s: time_s > 40)
    assert np.array(found) == pytest.approx(np.array([(0, 10), (38, 7)]), abs=0.7)


def test_a_clip_plays_after_the_counter_is_killed_in_it(unit, video):
    with counter(unit, camera={"video": video, "speed": 2, "loop": True}):
        clip = wait_for(lambda: next(unit.clips_folder.glob("*.mp4"), None))
        wait_for(lambda: clip.read_bytes().count(b"moof") > 2)
    clip.write_bytes(clip.read_bytes()[:-3000])
    with av.open(clip) as played:
        frames = played.decode(video=0)
        assert [next(frames).width for _ in range(10)] == [640] * 10


def test_an_idle_unit_writes_nothing(unit, scene, film):
    def written():
        files = [path for path in unit.folder.rglob("*") if unit.runtime_folder not in path.parents]
        return {path: path.stat().st_mtime_ns for path in files if path.is_file()}

    empty = film(RgbFrame(scene.draw(0)[0], n, n / 15) for n in range(2))
    with counter(unit, camera={"video": empty}):
        wait_for(lambda: health(unit).counting)
        before = written()
        time.sleep(3)
        assert written() == before


def test_the_quota_takes_clips_first_and_oldest_first_whatever_the_clock(unit):
    names = ["clips/000009-b-1.mp4", "clips/000010-a-1.mp4", "pictures/000002-b/9.jpg",
             "pictures/000002-b/10.jpg", "pictures/000003-a/1.jpg"]  # fmt: skip
    for age, name in enumerate(names):
        (path := unit.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(2**17))
        os.utime(path, (1e9 - age, 1e9 - age))
    with Ledger(unit.ledger_path) as ledger:
        ledger.append(Animal("crab", 0.9))
    for kept in range(5, -1, -1):
        trim(unit, int(kept * 1.15 * 2**17))
        assert [name for name in names if (unit.folder / name).exists()] == names[5 - kept :]
    assert counts(unit) == {"crab": 1}


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "small", folder]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with pytest.raises(OSError, match="No space"), (folder / "filler").open("ab", 0) as file:
        while True:
            file.write(bytes(2**16))


def test_a_full_disk_does_not_stop_counting(small_disk, tmp_path, video):
    unit = units.new_unit(small_disk / "unit")
    (unit.folder / "run").rmdir()
    (tmp_path / "run").mkdir()
    (unit.folder / "run").symlink_to(tmp_path / "run")
    (small_disk / "run.log").symlink_to(tmp_path / "run.log")
    assert run_to_end(unit, video) == 0
    fill(small_disk)
    assert run_to_end(unit, video) == 0
    assert (counts(unit), alerts(unit)) == ({"crab": 4, "lobster": 2}, ["disk-full"])
    fill(small_disk)  # and now the reserve is gone too
    shutil.rmtree(unit.pictures_folder)
    fill(small_disk)
    assert run_to_end(unit, video) == 1
    (small_disk / "filler").unlink()
    assert run_to_end(unit, video) == 0
    assert counts(unit) == {"crab": 8, "lobster": 4}


def test_counts_that_wait_keep_their_time_and_are_written_once(unit, monkeypatch):
    def refuse(*arguments):
        raise LedgerError("disk I/O error")

    ticks, crab = iter(range(1, 99)), Animal("crab", 0.9)
    scribe = Scribe(unit, unit.read_settings(), lambda: Stamp("b", next(ticks), 0, False))
    with (
        monkeypatch.context() as patch,
        pytest.raises(HaulcamError, match="wait in memory"),
        scribe,
    ):
        scribe.hold("one", crab)
        patch.setattr(Ledger, "settle", refuse)
        scribe.settle("one", crab)
        scribe.settle("two", crab)
        assert (scribe.waiting, scribe.held()) == (2, [])
    for _ in range(2):
        with Scribe(unit, unit.read_settings(), system_clock) as scribe:
            assert scribe.held() == []
    assert [record.stamp.boot for record in units.records(unit, Animal)] == ["b", "b"]


def test_a_corrupt_ledger_is_set_aside_and_counting_resumes(unit, video):
    """Field fault: "database disk image is malformed"."""
    assert run_to_end(unit, video) == 0
    with unit.ledger_path.open("r+b") as file:
        file.write(b"\xff" * 8192)
    assert run_to_end(unit, video) == 0
    assert counts(unit) == {name: 2 * number for name, number in ALL_THREE.items()}
    assert len({record.id for record in units.records(unit, Animal)}) == 6
    assert alerts(unit) == ["ledger-damaged"]
    assert (unit.folder / "damaged-1/ledger.db").exists()
