import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from haulcam.areas import area_name
from haulcam.errors import HaulcamError
from haulcam.records import Alert, Animal, Watch
from sync.ledger import Ledger
from tests.sync.boats import MAY_DAY_MS, FakeClock

CRAB, LOBSTER = Animal("crab", 0.9, "kept", "m1", 2.5), Animal("lobster", 0.8, "returned", "m1")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def ledger(path, clock):
    with Ledger(path, clock) as ledger:
        yield ledger


def totals(ledger, period="haul"):
    return [summary.total for summary in ledger.summaries(period)]


def test_writers_at_once_have_streams_of_their_own(path):
    def write():
        with Ledger(path) as ledger:
            for _ in range(10):
                ledger.append(CRAB)

    threads = [threading.Thread(target=write) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Ledger(path) as ledger:
        records = [entry.record for entry in ledger.entries()]
        assert ledger.counts() == {"crab": 40}
    assert len({record.stream for record in records}) == 4
    assert sorted(record.number for record in records) == sorted([*range(1, 11)] * 4)


def test_a_bad_record_changes_nothing_and_burns_no_number(ledger):
    with pytest.raises(HaulcamError, match="score"):
        ledger.append(CRAB, Animal("crab", float("nan")))
    (record,) = ledger.append(Animal("crab", np.float32(0.123456)))
    assert (record.number, record.body.score, ledger.counts()) == (1, 0.123, {"crab": 1})


def test_any_text_can_be_an_alert(ledger):
    (record,) = ledger.append(Alert("fault", "\0\udc80" + "\x01" * 5000))
    assert len(record.body.text) == 400


def test_a_held_track_counts_once_it_is_settled(ledger):
    ledger.hold("a", CRAB, "a.jpg")
    ledger.hold("a", LOBSTER)
    ledger.hold("b", CRAB)
    assert ledger.counts() == {}
    ledger.settle("a", LOBSTER)
    ledger.settle("b", None)
    ledger.settle("never held", CRAB, "c.jpg")
    assert (ledger.counts(), ledger.held()) == ({"crab": 1, "lobster": 1}, [])
    assert [entry.picture for entry in ledger.entries()] == ["a.jpg", "c.jpg"]


def test_a_track_left_by_a_power_cut_keeps_its_time_and_haul(path, clock):
    with Ledger(path, clock) as ledger:
        (before,) = ledger.append(CRAB)
        clock.wait(5)
        ledger.hold("a", LOBSTER, note=b"\0\xff")
    clock.reboot(off_hours=20, trusted=False)
    with Ledger(path, clock) as ledger:
        ledger.append(Alert("started", ""))
        (left,) = ledger.held()
        record = ledger.settle(left.key, left.animal)
    assert left.note == b"\0\xff"
    assert (record.stamp.wall_ms, record.haul) == (MAY_DAY_MS + 5000, before.haul)


def test_gaps_cut_hauls_and_trips(ledger, clock):
    for minutes in (0, 19, 21, 1, 1, 9 * 60):
        clock.wait(minutes=minutes)
        ledger.append(CRAB)
    assert (totals(ledger), totals(ledger, "trip")) == ([2, 3, 1], [5, 1])
    assert [haul.ended for haul in ledger.summaries("haul")] == [True, True, False]


@pytest.mark.parametrize(("trusted", "hauls"), [(True, [2]), (False, [1, 1])])
def test_only_a_power_off_of_unknown_length_ends_the_haul(ledger, clock, trusted, hauls):
    ledger.append(CRAB)
    clock.reboot(off_hours=0.02, trusted=trusted)
    ledger.append(CRAB)
    assert totals(ledger) == hauls


def test_a_stepped_clock_neither_cuts_nor_stretches_a_haul(ledger, clock):
    clock.trusted, clock.wall_ms = False, MAY_DAY_MS - 10**10
    ledger.append(CRAB)
    clock.wait(60)
    clock.trusted, clock.wall_ms = True, MAY_DAY_MS
    ledger.append(CRAB)
    (haul,) = ledger.summaries("haul")
    assert haul.times() == (MAY_DAY_MS - 60_000, MAY_DAY_MS, True)


def test_hauls_by_hand_outlast_gaps_and_may_be_empty(ledger, clock):
    ledger.end("haul")
    assert list(ledger.entries()) == []
    ledger.start("trip")
    ledger.start("haul")
    clock.wait(minutes=45)
    ledger.end("haul")
    clock.wait(5)
    ledger.append(Watch(45 * 60))
    ledger.start("haul")
    ledger.append(CRAB)
    clock.wait(hours=2)
    ledger.append(CRAB)
    clock.reboot(trusted=False)
    ledger.append(CRAB)
    ledger.end("trip")
    assert (totals(ledger), totals(ledger, "trip")) == ([0, 2, 1], [3])
    assert ledger.summaries("haul")[0].observed_s == 45 * 60
    assert ledger.summaries("trip")[0].ended


def test_observed_time_leaves_out_the_wait_after_the_last_animal(ledger, clock):
    for bodies in ([CRAB], [Watch(300)], [Watch(0, 300, "dark")], [Watch(300), CRAB]):
        ledger.append(*bodies)
        clock.wait(301)
    for _ in range(6):
        ledger.append(Watch(299))
        clock.wait(300)
    (haul,) = ledger.summaries("haul")
    assert (haul.observed_s, haul.blind_s, haul.ended) == (600, 300, True)


def test_corrections_are_further_records(ledger, clock):
    first, second = ledger.append(CRAB, CRAB)
    clock.wait(hours=30)
    ledger.append(LOBSTER)
    ledger.correct(first.stream, first.number, species="cod")
    ledger.correct(first.stream, first.number, fate="returned")
    ledger.correct(second.stream, second.number, struck=True)
    assert ledger.counts() == {"cod": 1, "lobster": 1}
    assert ledger.summaries("haul")[0].counts == {"cod": {"returned": 1}}
    ledger.correct(second.stream, second.number)
    assert ledger.counts()["crab"] == 1
    assert next(ledger.entries()).record == first
    with pytest.raises(HaulcamError, match="no animal"):
        ledger.correct(first.stream, 99, struck=True)


@pytest.mark.parametrize(
    ("position", "sharing", "name"),
    [
        ((52.4, -4.1), "rectangle", "33E5"),
        ((54.2, 3.5), "rectangle", "37F3"),
        ((36.0, -44.0), "rectangle", "01A0"),
        ((70.2, 30.1), "rectangle", "69J0"),
        ((43.7, -65.2), "rectangle", "43.5N066W"),
        ((-41.2, 174.8), "rectangle", "41.5S174E"),
        ((52.41239, -4.08761), "tenth", "52.4N004.1W"),
        ((52.41239, -4.08761), "exact", "52.4123N004.0877W"),
        ((52.4, -4.1), "none", ""),
        ((float("nan"), 0), "rectangle", ""),
    ],
)
def test_area_names(position, sharing, name):
    assert area_name(*position, sharing) == name


def test_a_position_is_kept_only_as_its_rectangle_and_only_for_the_boot(ledger, clock, tmp_path):
    ledger.locate((52.41239, -4.08761))
    assert ledger.append(CRAB)[-1].area == "33E5"
    clock.reboot()
    assert ledger.append(CRAB)[-1].area == ""
    assert not any(b"52.41" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_newer_ledger_is_refused_and_left_alone(path):
    Ledger(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(HaulcamError, match="newer haulcam"):
        Ledger.open_or_salvage(path)
    assert not list(path.parent.glob("damaged*"))
