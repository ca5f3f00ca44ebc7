"""The deck page's changes, guards and downloads, without a browser."""

import io
import signal
import urllib.request
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from device.deck import roaming
from device.frame import RgbFrame
from device.framing import box_of
from device.pictures import read_picture
from device.portraits import Portraits
from fleet import tables
from haulcam.records import Alert, Animal, ClockFix, Watch
from sync.browsing import Unsent
from sync.ledger import Ledger
from tests.fleet.servers import HOST, free_port, haulcam_process
from tests.fleet.shores import animals_of, counts_of, deliver, rows_of
from tests.sync.boats import FakeClock
from trainer.design import Request
from trainer.formats import read_dataset
from trainer.plan import make_plan

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def test_corrections_and_pots_reach_shore_and_keep_the_original(boat, any_store):
    first, second, third = (boat.catch() for _ in range(3))
    deliver(boat.ledger, any_store)
    post = boat.client.post
    post(f"/animals/{first.id}", data={"species": "LOBSTER"})
    post(f"/animals/{first.id}", data={"fate": "returned"})
    post(f"/animals/{second.id}", data={"strike": "double"})
    post(f"/animals/{third.id}", data={"strike": "false"})
    post(f"/animals/{third.id}", data={"strike": "undo"})
    for pots in (30, 25):
        post(f"/hauls/{first.haul}", data={"pots": pots})
    assert "1 haul waiting" in boat.client.get("/").text
    deliver(boat.ledger, any_store)
    assert "No haul is waiting" in boat.client.get("/").text
    ashore = [(row["species"], row["fate"], row["seen_as"]) for row in animals_of(any_store)]
    assert ashore == [("lobster", "returned", "crab"), ("crab", "unknown", "crab")]
    assert counts_of(any_store) == boat.ledger.counts()
    assert [haul.pots for haul in rows_of(any_store, tables.hauls)] == [25]


@pytest.mark.parametrize("earlier_hauls", [0, 1])
def test_a_haul_whose_first_animal_is_still_on_the_table(boat, earlier_hauls):
    for _ in range(earlier_hauls):
        boat.catch()
        boat.ledger.end("haul")
    boat.ledger.hold("lying", Animal("crab", 0.9))
    haul = boat.ledger.under_way().haul
    for path in ("/", "/api/news?of=/", "/add", "/trips", f"/hauls/{haul}"):
        assert boat.client.get(path).status_code == 200
    assert boat.board.tally().haul.total == 0
    boat.client.post(f"/hauls/{haul}", data={"pots": 12})
    boat.client.post("/add", data={"species": "crab", "haul": haul})
    summary = boat.ledger.summary(haul)
    assert (summary.pots, summary.total) == (12, 1)


def test_a_second_tap_changes_nothing(boat):
    for _ in range(2):
        boat.client.post("/haul/start")
        boat.client.post("/add", data={"species": "crab", "key": "one"})
    (haul,) = boat.ledger.summaries("haul")
    assert haul.total == 1
    boat.client.post("/haul/end", data={"id": haul.id})
    later = boat.catch()
    boat.client.post("/haul/end", data={"id": haul.id})
    assert boat.ledger.under_way().haul == later.haul


def test_a_missed_animal_joins_a_haul_that_has_ended_without_lengthening_it(tmp_path):
    with Ledger(tmp_path / "ledger.db", clock := FakeClock()) as ledger:
        haul = ledger.append(Animal("crab", 0.9))[-1].haul
        clock.wait(hours=1)
        assert not ledger.under_way().haul
        ledger.add_missed(haul, Animal("crab", 1))
        (summary,) = ledger.summaries("haul")
    assert (summary.total, summary.first) == (2, summary.last)


def test_coarser_sharing_holds_from_the_next_record(boat):
    boat.set(position={"share": "exact"})
    boat.ledger.locate((52.4123, -4.0877), "exact")
    boat.client.post("/sharing", data={"share": "none"})
    boat.client.post("/add", data={"species": "crab"})
    assert [entry.record.area for entry in boat.ledger.entries()] == [""]


@pytest.mark.parametrize(
    ("path", "request_parts", "status"),
    [
        ("/add", {"data": {"species": " "}}, 400),
        ("/add", {"data": {"species": "x" * 61}}, 400),
        ("/add", {"data": {"species": "a\0b"}}, 400),
        ("/add", {"data": {"species": "crab", "haul": "h0"}}, 400),
        ("/add", {"data": {"species": "crab", "fate": "eaten"}}, 400),
        ("/hauls/{haul}", {"data": {"pots": "-3"}}, 400),
        ("/hauls/{haul}", {"data": {"pots": "10000"}}, 400),
        ("/hauls/{trip}", {"data": {"pots": "3"}}, 404),
        ("/animals/{id}", {"data": {"strike": "hard"}}, 400),
        ("/animals/{id}" + "9" * 30, {"data": {"strike": "false"}}, 404),
        ("/sharing", {"data": {"share": "all"}}, 400),
        ("/api/zones", {"data": "["}, 400),
        ("/api/zones", {"json": {"kept": [[0, 0], [2, 0], [1, 1]], "returned": None}}, 400),
        ("/haul/end", {"headers": {"Origin": "http://elsewhere.example"}}, 403),
        ("/haul/end", {"headers": {"Origin": "null"}}, 403),
        ("/haul/end", {"headers": {"Sec-Fetch-Site": "same-site"}}, 403),
        ("/haul/end", {"headers": {"Host": "rebound.example"}}, 403),
    ],
)
def test_a_bad_request_changes_nothing(boat, path, request_parts, status):
    record, settings = boat.catch(), boat.unit.settings_path.read_text()
    path = path.format(id=record.id, haul=record.haul, trip=record.trip)
    assert boat.client.post(path, **request_parts).status_code == status
    assert len(list(boat.ledger.entries())) == 1
    assert boat.unit.settings_path.read_text() == settings


def test_only_pictures_are_served(boat):
    boat.catch()
    for path in ("/pictures/../settings.toml", "/pictures/%2e%2e/ledger.db"):
        assert boat.client.get(path).status_code == 404


def test_nobody_is_answered_while_the_radio_is_away(boat, tmp_path, monkeypatch):
    phone = {"environ_base": {"REMOTE_ADDR": "10.42.0.7"}}
    assert boat.client.get("/", **phone).status_code == 200
    monkeypatch.setattr(roaming, "AWAY", tmp_path)
    assert boat.client.get("/", **phone).status_code == 503


def test_settings_that_do_not_read_are_reported_and_the_tally_stays(boat):
    boat.catch()
    boat.unit.settings_path.write_text("[[alerts]]\nspecies = 'cod'\nper = 'trip'")
    text = boat.client.get("/").text
    assert "give either more_than or above_percent" in text and 'data-species="crab"' in text


def test_a_trip_holds_its_own_clips_its_true_times_and_only_text(boat):
    boat.ledger.clock = clock = FakeClock(trusted=False)
    boat.ledger.locate((52.4, -4.1))
    record = boat.catch("=1+1")
    boat.unit.clips_folder.mkdir()
    for name in (
        f"1-{clock.boot}-{clock.monotonic_ms - 3000}",
        f"2-{clock.boot}-99000000",
        "3-x-1",
    ):
        (boat.unit.clips_folder / f"{name}.mp4").write_bytes(b"clip")
    clock.wall_ms, clock.trusted = 1_800_000_000_000, True
    boat.ledger.append(ClockFix())
    boat.ledger.end("trip")
    boat.catch("lobster")
    (boat.unit.pictures_folder / "000001-test/1.jpg").unlink()  # as the quota does
    with zipfile.ZipFile(io.BytesIO(boat.client.get(f"/trips/{record.trip}.zip").data)) as archive:
        assert archive.namelist() == ["catch.csv", f"clips/1-{clock.boot}-17000.mp4"]
        assert archive.read("catch.csv") == boat.client.get(f"/trips/{record.trip}.csv").data
        _, row = archive.read("catch.csv").decode().splitlines()
    assert "2027-01-15T08:00:00Z,True,'=1+1,,unknown,'33E5" in row


def test_camera_time_is_not_waiting_news(boat, store):
    unsent = Unsent(boat.ledger.database)

    def state():
        unsent.refresh()
        return unsent.hauls, unsent.anything

    boat.ledger.append(Watch(300))
    assert state() == (0, False)
    boat.ledger.append(Alert("hot", "Hot"))
    assert state() == (0, True)
    for _ in range(3):
        boat.catch()
        boat.ledger.end("haul")
    assert state() == (3, True)
    deliver(boat.ledger, store)
    assert state() == (0, False)


def test_only_the_end_of_a_long_backlog_is_read(boat, store, monkeypatch):
    monkeypatch.setattr("sync.browsing.MOST_UNSENT", 4)
    for _ in range(5):
        boat.catch()
        boat.ledger.end("haul")
    assert "At least 2 hauls waiting to send" in boat.client.get("/").text
    deliver(boat.ledger, store)
    assert "No haul is waiting to send" in boat.client.get("/").text


def test_from_the_counter_to_an_alert_and_a_data_set(boat, haulcam, tmp_path):
    boat.set(alerts=[{"species": "crab", "more_than": 1, "minutes": 60}])
    haulcam.ok("run", "--source", "simulator", "--data", boat.unit.folder)
    entries = list(boat.ledger.entries())
    told = [entry.record.body for entry in entries if entry.record.kind == "alert"]
    assert [(one.code, one.text[2:]) for one in told] == [
        ("bycatch", "crab in the last 60 minutes (limit 1)")
    ]

    animals = [entry for entry in entries if entry.record.kind == "animal"]
    changes = [{"species": "no: 'eel'"}] * 3 + [{"strike": "false"}, {"strike": "double"}]
    for entry, change in zip(animals, changes, strict=False):
        boat.client.post(f"/animals/{entry.record.id}", data=change)
    haulcam.ok("corrections", "--data", boat.unit.folder, "--out", tmp_path / "set")
    dataset = read_dataset(tmp_path / "set")
    assert dataset.classes == ["crab", "lobster", "no: 'eel'"]
    assert sorted(sample.class_id.tolist() for sample in dataset.train) == [[], [2], [2], [2]]
    for box in np.concatenate([sample.xyxy for sample in dataset.train]):
        assert (box[2:] - box[:2] > 0.8).all() and box[0] + 1 - box[2] > 0.09
    assert make_plan(Request(datasets=[str(tmp_path / "set")])).train
    with zipfile.ZipFile(io.BytesIO(boat.client.get("/corrections.zip").data)) as archive:
        for name in archive.namelist():
            assert archive.read(name) == (tmp_path / "set" / name).read_bytes()
        assert len(archive.namelist()) == 9


def test_the_box_marks_the_animal_in_a_picture_cut_by_the_edge(tmp_path):
    pixels = np.zeros((200, 400, 3), np.uint8)
    pixels[5:105, 200:300] = 255
    seen = SimpleNamespace(xyxy=np.array([200, 5, 300, 105]), width=100, height=100, score=1)
    portraits = Portraits()
    portraits.consider(RgbFrame(pixels), [SimpleNamespace(number=1, last=seen)])
    (tmp_path / "one.jpg").write_bytes(portraits.jpeg(1))
    white = read_picture(tmp_path / "one.jpg")[..., 0] > 127
    rows, columns = np.nonzero(white)
    found = np.divide([columns.min(), rows.min(), columns.max(), rows.max()], white.shape[::-1] * 2)
    assert box_of(portraits.jpeg(1)) == pytest.approx(found, abs=0.02)


def test_the_command_serves_and_stays_small(boat, haulcam, tmp_path):
    port = free_port()
    arguments = ("deck", "--data", boat.unit.folder, "--port", port, "--hotspot", "lo")
    boat.catch()
    with haulcam_process(tmp_path / "deck.log", *arguments, ready="deck page is at") as deck:
        assert b"Crab" in direct.open(f"http://{HOST}:{port}/").read()
        assert "numpy" not in Path(f"/proc/{deck.child.pid}/maps").read_text()
        assert "in use" in haulcam.refusal(*arguments)
        assert deck.stop(signal.SIGTERM) == 0
    assert f"http://10.42.0.1:{port}/" in deck.log.read_text()
    assert "haulcam init" in haulcam.refusal("deck", "--data", tmp_path / "none")
