"""The `nets` starter at work: from a video to a report, and from a unit's camera to shore."""

import csv
import json

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from device.deck.board import Board
from device.deck.service import deck_site
from device.pictures import encode_jpeg
from fleet.dashboard.service import dashboard_site
from fleet.dashboard.totals import Totals
from haulcam import bundle
from haulcam.records import NET_DAMAGE, Finding
from sync.ledger import Ledger
from tests.appliance import units
from tests.fleet.shores import counts_of, deliver
from tests.nets.dives import HOLES, filmed, true_boxes, which
from tests.pages.boat import MARKUP
from tests.trainer.label_files import labelme_file, put, shape

SEED = 4


@pytest.fixture(scope="module")
def video(film):
    return film(filmed(SEED)[1])


def test_count_finds_each_hole_once_and_writes_a_report(haulcam, video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "film-inspection.html").write_text("an earlier dive")
    dive, frames = filmed(SEED)
    result = haulcam.json("count", video, "--profile", "net", "--csv", "holes.csv")
    assert result["counts"] == {"damage": HOLES}
    assert result["frames_detected"] < result["frames"] / 3 == len(frames) / 3
    true = [which(dive, event["frame"], event["box"]) for event in result["events"]]
    assert sorted(true) == list(range(HOLES))
    for event, number in zip(result["events"], true, strict=True):
        assert 0.5 < event["meshes"] / dive.truth[number].meshes < 2
        assert event["time_s"] == pytest.approx(event["frame"] / dive.fps, abs=0.01)
        assert len(event["outline"]) > 4
    assert len(list(csv.DictReader((tmp_path / "holes.csv").read_text().splitlines()))) == HOLES
    assert (tmp_path / "film-inspection.html").read_text() == "an earlier dive"
    report = (tmp_path / "film-inspection-2.html").read_text()
    assert report.count('src="data:image/jpeg;base64,') == HOLES


def test_names_stay_text_in_the_report_and_the_table(haulcam, film, tmp_path):
    starter = bundle.load("nets")
    manifest = replace(starter.manifest, classes=[f"={MARKUP}"])
    bundle.Bundle.pack(manifest, starter.files).write(model := tmp_path / "odd.haulcam")
    dive, frames = filmed(SEED)
    first = min(hole.first_frame for hole in dive.truth)
    clip = film(frames[first : first + 20], f"{MARKUP}.mp4")
    report, table = tmp_path / "report.html", tmp_path / "holes.csv"
    haulcam.ok("count", clip, "--model", model, "--report", report, "--csv", table)
    assert "<img src=x" not in report.read_text()
    assert report.read_text().count("&lt;img src=x") >= 3
    assert table.read_text().splitlines()[1].lstrip('"').startswith("'=")


def test_a_video_of_no_net_has_no_findings(haulcam, scene, film, tmp_path):
    clip, report = film(frame for frame in scene if frame.index < 40), tmp_path / "report.html"
    assert haulcam.json("count", clip, "--profile", "net", "--report", report)["events"] == []
    assert "No damage was found" in report.read_text()
    assert "--profile net" in haulcam.refusal("count", clip, "--report", report)


def test_a_unit_tells_the_deck_and_the_shore(haulcam, video, store, tmp_path):
    unit = units.new_unit(tmp_path / "unit")
    haulcam.ok("run", "--source", video, "--profile", "net", "--data", unit.folder)
    findings = [record.body for record in units.records(unit, Finding)]
    assert len(findings) == units.alerts(unit).count(NET_DAMAGE) == HOLES
    assert units.counts(unit) == {}

    board = Board(unit)
    deck = deck_site(board).test_client()
    page = deck.get("/net").text
    pictures = [part.partition('"')[0] for part in page.split('<img class="portrait" src="')[1:]]
    assert [deck.get(path, buffered=True).mimetype for path in pictures] == ["image/jpeg"] * HOLES
    assert findings[-1].alert.text in deck.get("/").text
    board.close()

    with Ledger(unit.ledger_path) as ledger:
        deliver(ledger, store)
    shore = dashboard_site(store, Totals(store), tmp_path, local=True).test_client()
    assert shore.get(f"/alerts?kind={NET_DAMAGE}").text.count("A hole in the net") == HOLES
    assert not counts_of(store)


def test_a_model_is_fine_tuned_on_labelme_files(haulcam, tmp_path):
    dive, frames = filmed(SEED)
    for frame in frames[: int(dive.clouded_s[0] * dive.fps) - 5 : 4]:
        boxes = true_boxes(dive, frame.index)
        seen = ((boxes[:, :2] < dive.size) & (boxes[:, 2:] > 0)).all(axis=1)
        rims = np.array(dive.outlines(frame.index), object)[seen]
        shapes = [shape("hole", "polygon", np.clip(rim, 0, dive.size).tolist()) for rim in rims]
        name = f"frame {frame.index}"
        put(tmp_path / f"own/{name}.jpg", encode_jpeg(frame.pixels, 90))
        put(tmp_path / f"own/{name}.json", labelme_file(name, shapes, dive.size))
    out = tmp_path / "own.haulcam"
    options = "--start", "nets", "--map", "hole=damage", "--stage", "none", "--epochs", 1
    haulcam.ok("simulate", "net", "--pictures", 8, "--out", tmp_path / "drawn")
    haulcam.ok("train", tmp_path / "own", tmp_path / "drawn", "--out", out, *options)
    tuned, starter = bundle.load(out).manifest, bundle.load("nets").manifest
    assert (tuned.profile, tuned.tiling, tuned.input) == ("net", starter.tiling, starter.input)
    assert tuned.classes == ["damage"]
    assert haulcam.json("evaluate", out, tmp_path / "own", "--map", "hole=damage")["mAP50"] > 60


def test_detect_outlines_and_sizes_a_hole_in_an_upright_picture(haulcam, tmp_path):
    dive, frames = filmed(SEED)
    largest = int(np.argmax([hole.meshes for hole in dive.truth]))
    middles = [true_boxes(dive, f.index)[largest].reshape(2, 2).mean(axis=0) for f in frames]
    index = int(np.linalg.norm(np.subtract(middles, np.divide(dive.size, 2)), axis=1).argmin())
    (tmp_path / "net.jpg").write_bytes(encode_jpeg(cv2.transpose(frames[index].pixels), 90))
    found = json.loads(haulcam.ok("detect", tmp_path / "net.jpg", "--model", "nets", "--json"))
    holes = {
        which(dive, index, np.array(one["box"])[[1, 0, 3, 2]]): one for one in found["detections"]
    }
    assert None not in holes
    assert holes[largest]["meshes"] == pytest.approx(dive.truth[largest].meshes, rel=0.35)
    assert len(holes[largest]["outline"]) > 4
