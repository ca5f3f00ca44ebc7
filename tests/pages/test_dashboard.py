"""The dashboard: in Chromium, and its API against the exports."""

import csv
import io
import json
import time
import urllib.request
from collections import Counter
from http.client import IncompleteRead

import cv2
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from fleet import exports, intake
from fleet.dashboard import chartlet
from fleet.dashboard.service import dashboard, dashboard_site
from fleet.dashboard.totals import Totals
from haulcam.areas import area_name, cell_of
from haulcam.records import Alert, Animal
from haulcam.web.charts import Column, Palette, stacked
from sync.delivery import Delivery, Health
from sync.ledger import Ledger
from sync.notices import Author
from tests.fleet.shores import animals_of, counts_of, deliver
from tests.pages.boat import MARKUP
from tests.pages.browser import assert_fits
from tests.sync.boats import FakeClock, fish

PATHS = ["", "catch", "alerts"]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def tell_health(store, unit, **fields):
    intake.commit(store, [Delivery(unit, Health(json.dumps(fields)))])


def land_fleet(store, folder):
    fish(folder / "star.db", 1500)
    with Ledger(folder / "star.db") as ledger:
        deliver(ledger, store, Author("unit-1", "Morning Star"))
    clock = FakeClock()
    clock.wall_ms = time.time_ns() // 10**6
    with Ledger(folder / "odd.db", clock) as ledger:
        haul = ledger.append(Animal(MARKUP, 0.9), Animal("crab", 0.9))[-1].haul
        ledger.append(Alert("bycatch", MARKUP))
        ledger.set_pots(haul, 4)
        deliver(ledger, store, Author("sim-2", f"Zed {MARKUP}"))
    tell_health(store, "sim-2", faults=[{"code": "window", "text": MARKUP}], model=MARKUP, fps="?")


def client_of(store, folder):
    return dashboard_site(store, Totals(store), folder, local=True).test_client()


def test_an_empty_fleet(page, store, tmp_path):
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        words = ["No vessel has been heard", "No catch here", "No alerts", "No such vessel"]
        for path, text in zip([*PATHS, "vessels/none"], words, strict=True):
            page.goto(url + path)
            expect(page.locator("main")).to_contain_text(text)
            assert_fits(page)


def test_a_walk_through_the_fleet(page, store, tmp_path):
    land_fleet(store, tmp_path)
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        for path in [*PATHS, "vessels/sim-2"]:
            page.goto(url + path)
            expect(page.locator("main")).to_contain_text(MARKUP)
            expect(page.locator(".ribbon")).to_contain_text("imulated")
            assert_fits(page)
        expect(page.locator("#trips")).to_contain_text("0.5")
        page.goto(url)
        expect(page.locator("#vessels tbody th")).to_contain_text(["Simulated", "Morning Star"])
        page.locator("#vessels").get_by_text("Morning Star").click()
        expect(page.locator("#trips .group")).to_have_count(2)
        assert page.locator(".map rect").count() and page.locator(".chart rect").count()
        assert_fits(page)
        page.get_by_role("link", name="Catch", exact=True).click()
        with page.expect_navigation():
            page.get_by_label("Species").select_option("cod")
        cod = counts_of(store)["cod"]
        expect(page.locator("h1")).to_contain_text(f"{cod} animals")
        with page.expect_download() as download:
            page.get_by_label("Export animals").get_by_text("CSV").click()
        rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
        assert Counter(row["species"] for row in rows) == {"cod": cod}
        with page.expect_download() as download:
            page.get_by_label("Export hauls").get_by_text("Excel").click()
        book = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))
        assert book.active["A2"].value == "Morning Star"


def test_the_totals_follow_the_store(any_store, tmp_path):
    client = client_of(any_store, tmp_path)

    def totals(query):
        rows = client.get(f"/api/v1/catch?{query}").json
        return sum((Counter(row["counts"]) for row in rows), Counter())

    assert totals("") == {}
    land_fleet(any_store, tmp_path)
    assert totals("by=area") == counts_of(any_store)
    with Ledger(tmp_path / "star.db") as ledger:
        first = next(ledger.entries()).record
        ledger.correct(first.stream, first.number, species="ling")
        deliver(ledger, any_store)
    assert totals("by=unit") == counts_of(any_store) and totals("species=ling") == {"ling": 1}
    query = "unit=unit-1&fate=kept&since=2026-05-01&until=2026-05-01"
    exported = client.get(f"/api/v1/export/animals.json?{query}").json
    assert totals(query) == Counter(row["species"] for row in exported)
    assert 0 < len(exported) < len(animals_of(any_store))
    hauls = client.get("/api/v1/hauls").json
    assert (hauls[0]["pots"], sum(haul["total"] for haul in hauls)) == (4, 1502)
    assert client.get("/api/v1/hauls?offset=2&limit=3").json == hauls[2:5]
    assert client.get("/api/v1/vessels").json[0]["health"]["model"] == MARKUP
    assert client.get("/api/v1/alerts?unit=sim-2&kind=bycatch").json[0]["text"] == MARKUP
    for path in [*PATHS, "vessels/unit-1", "vessels/unit-1?page=9", "catch?species=none"]:
        assert client.get(f"/{path}").status_code == 200


def test_wild_clocks_and_health_leave_the_pages_whole(store, tmp_path):
    with Ledger(tmp_path / "ledger.db", clock := FakeClock(trusted=False)) as ledger:
        for wall_ms in (0, 2**47 - 1):
            clock.reboot(trusted=False)
            clock.wall_ms = wall_ms
            ledger.append(*(Animal(f"kind {number}", 0.9) for number in range(12)))
        deliver(ledger, store)
    tell_health(store, "unit-1", faults="many", model=7, temperature_c=[1])
    client = client_of(store, tmp_path)
    for path in [*PATHS, "vessels/unit-1", "api/v1/hauls", "api/v1/vessels"]:
        assert client.get(f"/{path}").status_code == 200
    assert "24 animals" in client.get("/catch").text


@pytest.mark.parametrize(
    "query",
    [
        "catch?since=May",
        "catch?since=2026-05-02&until=2026-05-01",
        "catch?fate=eaten",
        "hauls?limit=1001",
        "alerts?offset=-1",
        "alerts?unit=%00",
        "export/animals.csv?unit=none",
    ],
)
def test_a_bad_query_gets_one_line(store, tmp_path, query):
    answer = client_of(store, tmp_path).get(f"/api/v1/{query}")
    assert answer.status_code == 400 and "\n" not in answer.json["error"]


def test_an_export_that_fails_is_not_taken_for_a_whole_one(store, tmp_path, monkeypatch):
    def failing(listing, out):
        out.write(bytes(200_000))
        raise OSError("the disk has gone")

    monkeypatch.setitem(exports.WRITERS, "csv", failing)
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        for _ in range(3):  # and its turn is given back
            with pytest.raises(IncompleteRead):
                direct.open(f"{url}api/v1/export/animals.csv").read()


@given(
    st.floats(-89.9, 89.9),
    st.floats(-179.9, 179.9),
    st.sampled_from(["rectangle", "tenth", "exact"]),
)
def test_an_area_lies_where_it_was_named(latitude, longitude, sharing):
    cell = cell_of(name := area_name(latitude, longitude, sharing))
    assert -1e-6 <= latitude - cell.south <= cell.height + 1e-6
    assert -1e-6 <= longitude - cell.west <= cell.width + 1e-6
    (patch,) = chartlet.draw({name: 1, "": 1, "99.0N999W": 1}).patches
    assert 0 < patch.x < chartlet.WIDTH and 0 < patch.y < chartlet.HEIGHT


@pytest.mark.parametrize(
    ("latitude", "longitude", "ashore"),
    [(52.4, -3.5, True), (52.5, -4.8, False), (45, -40, False), (67, -178, True), (55, 90, True)],
)
def test_the_coast_is_where_it_should_be(latitude, longitude, ashore):
    drawn = chartlet.draw({area_name(latitude, longitude, "tenth"): 1})
    rings = [np.int32(ring[1:].split()).reshape(-1, 2) for ring in drawn.land.split("Z")[:-1]]
    inside = [cv2.pointPolygonTest(ring, drawn.patches[0][:2], False) > 0 for ring in rings]
    assert sum(inside) % 2 == ashore


@given(st.lists(st.dictionaries(st.sampled_from("abcdefghij"), st.integers(0, 10**7)), max_size=9))
def test_bars_stand_as_high_as_their_counts(counts):
    chart = stacked([Column("", one) for one in counts], Palette("abcdefghij"))
    ceiling = chart.levels[-1][1]
    for bar, one in zip(chart.bars, counts, strict=True):
        height = sum(block.height for block in bar.blocks)
        assert height == pytest.approx(100 * sum(one.values()) / ceiling, abs=0.05)
        assert height < 100.05
