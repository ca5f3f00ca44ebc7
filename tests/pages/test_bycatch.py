"""Alerts come at once, and once."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from device.bycatch import Bycatch
from device.recent import Recent
from haulcam.errors import HaulcamError
from haulcam.records import Animal
from haulcam.settings import Rule, check_settings
from sync.ledger import Ledger
from tests.sync.boats import FakeClock

SHARE = Rule("Round_Fish", above_percent=30, minutes=10)
COUNT = Rule("cod", more_than=2, per="trip")


class Trawl:
    def __init__(self, folder, *rules):
        self.clock, self.rules = FakeClock(), list(rules)
        self.ledger = Ledger(folder / "ledger.db", self.clock)
        self.bycatch = Bycatch(self.ledger)

    def catch(self, *species, every_s=10):
        for name in species:
            self.clock.wait(every_s)
            self.last = self.ledger.append(Animal(name, 0.9))[-1]
            self.bycatch.review(self.rules)
        return self.standing()

    def standing(self):
        return self.bycatch.review(self.rules)

    def told(self):
        return [e.record.fields["text"] for e in self.ledger.entries() if e.record.kind == "alert"]


def test_a_count_is_told_once_a_trip(tmp_path):
    trawl = Trawl(tmp_path, COUNT, COUNT)
    assert trawl.catch("cod", "cod", "hake") == []
    assert trawl.catch("cod") == ["3 cod this trip (limit 2)"]
    trawl.ledger.correct(trawl.last.stream, trawl.last.number, struck=True)
    assert trawl.standing() == []
    trawl.bycatch = Bycatch(trawl.ledger)  # another process, or a restart
    assert trawl.catch("cod", "cod") == ["4 cod this trip (limit 2)"]
    assert len(trawl.told()) == 1
    trawl.clock.wait(hours=9)
    assert trawl.standing() == []
    trawl.catch("cod", "cod", "cod")
    assert len(trawl.told()) == 2


def test_a_share_needs_enough_animals(tmp_path):
    trawl = Trawl(tmp_path, SHARE)
    assert trawl.catch(*["round fish"] * 4, *["nephrops"] * 5) == []
    assert trawl.catch("nephrops") == ["Round_Fish: 40% of the last 10 minutes (limit 30%)"]


def test_a_share_that_hovers_at_its_limit_does_not_flap(tmp_path):
    trawl = Trawl(tmp_path, SHARE)
    trawl.catch(*["round fish"] * 10, every_s=30)
    for _ in range(5):
        for name in ["nephrops"] * 14 + ["round fish"] * 7 + ["nephrops"] * 4:
            assert trawl.catch(name, every_s=30)
    assert len(trawl.told()) == 1
    assert trawl.catch(*["nephrops"] * 45, every_s=30) == []
    assert trawl.catch(*["round fish"] * 10, every_s=30)
    assert len(trawl.told()) == 2


def test_of_two_processes_only_one_tells(tmp_path):
    trawl = Trawl(tmp_path, COUNT)
    trawl.ledger.append(*[Animal("cod", 0.9)] * 3)
    under_way = trawl.ledger.under_way

    def overtaken():
        with Ledger(tmp_path / "ledger.db", trawl.clock) as other:
            Bycatch(other).review([COUNT])
        return under_way()

    trawl.ledger.under_way = overtaken
    assert trawl.standing() == trawl.told() == ["3 cod this trip (limit 2)"]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(["cod", "hake", "strike"]))))
def test_following_the_ledger_agrees_with_counting_afresh(events):
    with tempfile.TemporaryDirectory() as folder, Ledger(Path(folder, "l"), FakeClock()) as ledger:
        recent, kept = Recent(ledger, 600), []
        for gap_s, event in events:
            ledger.clock.wait(gap_s)
            if event != "strike":
                kept.append(ledger.append(Animal(event, 0.9))[-1])
            elif kept:
                ledger.correct(kept[-1].stream, kept.pop().number, struck=True)
            ages = [(ledger.clock().seconds_since(one.stamp), one.body.species) for one in kept]
            truth = [pair for pair in ages if pair[0] < 600]
            assert list(recent.ages()) == list(Recent(ledger, 600).ages()) == truth


@pytest.mark.parametrize(
    "rule",
    [
        {"more_than": 1},
        {"more_than": 1, "per": "trip", "minutes": 5},
        {"more_than": 1, "above_percent": 5, "per": "trip"},
        {"above_percent": 100, "per": "trip"},
    ],
)
def test_a_rule_that_means_nothing_is_refused(rule):
    with pytest.raises(HaulcamError, match=r"alerts\[0\]"):
        check_settings({"alerts": [{"species": "cod", **rule}]}, "settings")
