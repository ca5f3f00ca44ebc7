"""Sizes from the ledger to shore, in the exports, and on both pages."""

import csv
import io
import random
import threading
from contextlib import contextmanager

import numpy as np
import openpyxl
import sqlalchemy as sql
from alembic import command, config
from playwright.sync_api import expect

from demo.vessels import made_up_animal
from device.calibration.plane import Plane
from device.daemon.publisher import Publisher
from device.frame import RgbFrame
from device.pipeline import Pipeline
from fleet import tables
from fleet.dashboard.service import dashboard, dashboard_site
from fleet.dashboard.totals import Totals
from fleet.store import Store
from haulcam.clock import system_clock
from haulcam.frequencies import branches_of, by_species
from haulcam.live import Health, InView
from haulcam.records import Animal, Traits
from haulcam.settings import Counting
from sync.batch import Batch, encode_batch
from sync.browsing import latest_animals
from sync.notices import describe_summary
from tests.device.boards import PLACES, Camera, length_errors
from tests.device.scenes import Oracle
from tests.fleet.shores import AUTHOR, animals_of, deliver
from tests.pages.boat import MARKUP
from tests.pages.browser import assert_fits

SMALL = Traits({"width": 131.7}, 9000, {"sex": "female", "berried": "yes"}, landing="undersized")
LARGE = Traits({"width": 170.2}, None, {"sex": "male", "berried": "no"}, landing="within")
COVERED = Traits(attributes={"sex": "unknown"}, not_measured="covered")


def land(ledger, *traits):
    return ledger.append(*(Animal("crab", 0.9, "kept", "model", 2, one) for one in traits))


def shore_of(store, folder):
    return dashboard_site(store, Totals(store), folder, local=True).test_client()


def rows_in(response):
    return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))


def test_every_export_has_the_sizes(boat, any_store, tmp_path):
    odd = Traits(attributes={"=name": "=1+1"})
    *_, wrong = land(boat.ledger, SMALL, LARGE, COVERED, None, odd, SMALL)
    boat.ledger.correct(wrong.stream, wrong.number, species="lobster")
    deliver(boat.ledger, any_store)
    shore = shore_of(any_store, tmp_path)
    columns = "width_mm", "area_mm2", "sex", "berried", "landing", "not_measured", "'=name"
    for export in (
        boat.client.get(f"/trips/{wrong.trip}.csv"),
        shore.get("/api/v1/export/animals.csv"),
    ):
        assert [tuple(map(row.get, columns)) for row in rows_in(export)] == [
            ("131.7", "9000", "female", "yes", "undersized", "", ""),
            ("170.2", "", "male", "no", "within", "", ""),
            ("", "", "unknown", "", "", "covered", ""),
            ("", "", "", "", "", "", ""),
            ("", "", "", "", "", "", "'=1+1"),
            ("", "", "", "", "", "species corrected", ""),
        ]
    book = openpyxl.load_workbook(io.BytesIO(shore.get("/api/v1/export/animals.xlsx").data))
    assert dict(zip(*list(book.active.values)[:2], strict=True))["width_mm"] == 131.7
    (haul,) = shore.get("/api/v1/export/hauls.json").json
    assert (haul["undersized"], haul["oversized"]) == (1, 0)
    lengths = shore.get("/api/v1/export/lengths.json?species=crab").json
    assert [(row["sex"], row["length_mm"], row["animals"]) for row in lengths] == [
        ("female", 131, 1),
        ("male", 170, 1),
    ]
    sizes = describe_summary(AUTHOR, boat.ledger.summary(wrong.haul))["sizes"]
    assert sizes["crab"]["lengths_mm"] == {"width": {"female": {"131": 1}, "male": {"170": 1}}}
    assert sizes == shore.get("/api/v1/sizes").json == shore.get("/api/v1/hauls").json[0]["sizes"]
    for query in ("fate=returned", "unit=another", "until=2001-01-01", "species=cod"):
        assert shore.get(f"/api/v1/sizes?{query}").json == {}


def test_a_nul_in_a_trait_loses_no_animal(boat, any_store, tmp_path):
    """PostgreSQL refuses NUL in text, but traits are only ever stored as JSON."""
    land(boat.ledger, Traits({"a\0": 50}, None, {"sex": "\0", "b\0": "c\0"}, "d\0", "e\0"))
    deliver(boat.ledger, any_store)
    shore = shore_of(any_store, tmp_path)
    (animal,) = shore.get("/api/v1/export/animals.json").json
    assert (animal["a\0_mm"], animal["b\0"]) == (50, "c\0")
    assert shore.get("/api/v1/sizes").json["crab"]["lengths_mm"] == {"a\0": {"\0": {"50": 1}}}
    for path in ("animals.csv", "animals.xlsx", "lengths.csv"):
        assert shore.get(f"/api/v1/export/{path}").data


def test_boat_and_shore_agree_with_the_animals_through_any_corrections(boat, store, tmp_path):
    rng, shore, ledger = random.Random(1), shore_of(store, tmp_path), boat.ledger
    records = ledger.append(
        *(made_up_animal(rng.choice(["crab", "lobster"]), rng) for _ in range(12))
    )
    changes = [{"species": "crab"}, {"species": "lobster"}, {"fate": "kept"}, {"struck": True}, {}]
    for _ in range(8):
        for record in rng.choices(records, k=6):
            ledger.correct(record.stream, record.number, **rng.choice(changes))
        deliver(ledger, store)
        standing = [one for one in latest_animals(ledger.database, 99) if not one.struck]
        expected = by_species(
            ((one.standing.species, "", *branch), 1)
            for one in standing
            for branch in branches_of(one.traits)
        )
        assert ledger.summary(records[0].haul).sizes_by_species == expected
        assert shore.get("/api/v1/sizes").json == expected


def test_animals_that_are_not_measured_cost_next_to_nothing_to_send(boat):
    plain, unmeasured = (
        len(encode_batch(Batch("b", land(boat.ledger, *[traits] * 300), [])))
        for traits in (None, Traits(not_measured="no calibration"))
    )
    assert unmeasured - plain < 0.5 * 300
    assert "traits" not in land(boat.ledger, None)[0].fields


def test_a_store_from_before_sizes_keeps_its_catch(boat, any_store, tmp_path):
    land(boat.ledger, None, None)
    boat.ledger.append(Animal("Sjø", 0.5))
    deliver(boat.ledger, any_store)
    before = animals_of(any_store)
    with any_store.transaction(write=True) as connection:
        rows = {
            table: connection.execute(table.select()).all()
            for table in tables.metadata.sorted_tables
        }
        tables.metadata.drop_all(connection)
        connection.execute(sql.text("DROP TABLE alembic_version"))
        plan = config.Config(attributes={"connection": connection})
        plan.set_main_option("script_location", "fleet:migrations")
        command.upgrade(plan, "0001")
        old = sql.MetaData()
        old.reflect(connection)
        for table, found in rows.items():
            if table.name in old.tables and found:
                names = old.tables[table.name].columns.keys()
                values = [{name: row._mapping[name] for name in names} for row in found]
                connection.execute(old.tables[table.name].insert(), values)
    with Store.open(tmp_path / "shore") as store:
        shore = shore_of(store, tmp_path)
        assert animals_of(store) == before
        assert shore.get("/api/v1/catch?by=unit").json[0]["counts"] == {"crab": 2, "Sjø": 1}
        land(boat.ledger, SMALL)
        deliver(boat.ledger, store)
        assert shore.get("/api/v1/catch?by=unit").json[0]["counts"] == {"crab": 3, "Sjø": 1}
        assert shore.get("/api/v1/sizes").json["crab"]["landing"] == {"undersized": 1}


def test_both_pages_flag_and_chart(phone, boat, store, tmp_path):
    page = phone
    odd = Traits({MARKUP: 50}, attributes={"sex": MARKUP, MARKUP: MARKUP})
    small, *_ = land(boat.ledger, SMALL, LARGE, COVERED, odd)
    boat.report()
    with boat.served() as url:
        page.goto(url)
        expect(page.locator("#latest .pill")).to_have_text(["Undersized"])
        boat.report([InView("crab", 0.9, (0, 0, 1, 1), True, SMALL)])
        expect(page.locator("#on-table")).to_contain_text("131 mm: looks undersized")
        for path in ("", f"hauls/{small.haul}", f"trips/{small.trip}/sizes"):
            page.goto(url + path)
            expect(page.locator("[data-sizes=crab] .chart rect")).to_have_count(3)
            expect(page.locator("[data-sizes=crab]")).to_contain_text("1 covered")
            assert_fits(page)
        deliver(boat.ledger, store)
        page.goto(f"{url}animals/{small.id}")
        expect(page.locator("#traits")).to_contain_text("Undersized")
        page.get_by_role("button", name="Lobster").click()
        expect(page.locator("#latest")).to_contain_text("Lobster")
        expect(page.locator("#latest .pill")).to_have_count(0)
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        for path in ("catch", f"vessels/{AUTHOR.unit}"):
            page.goto(url + path)
            expect(page.locator("[data-sizes=crab] .pill")).to_have_text(["1 undersized"])
            expect(page.locator("[data-sizes=crab] .chart rect")).to_have_count(3)
            assert_fits(page)


def test_the_length_beside_the_advice_is_the_one_that_was_judged(boat):
    boat.set(landing=[{"species": "Crab", "measurement": "carapace width", "min_mm": 140}])
    traits = Traits({"span": 300, "carapace_width": 131.7}, landing="undersized")
    boat.report([InView("crab", 0.9, (0, 0, 1, 1), True, traits)])
    assert "131 mm: looks undersized" in boat.client.get("/").text


@contextmanager
def showing(unit, frames):
    """The counter's own publisher, with the last of `frames` in front of the camera."""
    stop, publisher = threading.Event(), Publisher(unit, system_clock)
    pipeline = Pipeline(Oracle(["crab"], None), Counting())

    def publish():
        while not stop.wait(0.05):
            publisher.offer(Health(counting=True), 0, pipeline, RgbFrame(frames[-1]))

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_unit_is_calibrated_from_a_phone(phone, boat):
    camera = Camera((1600, 900), tilt_deg=20, bend=(-0.2, 0.05, 0, 0))
    frames = [camera.picture() * 0]
    with showing(boat.unit, frames), boat.served() as url:
        phone.goto(f"{url}setup")
        phone.get_by_role("link", name="Calibrate").click()
        expect(phone.locator("#picture")).to_be_visible()
        phone.get_by_label("Line, in mm").fill("245")
        phone.get_by_role("button", name="Add this place").click()
        expect(phone.locator("#outcome")).to_contain_text("No board was found")
        expect(phone.get_by_role("button", name="Save")).to_be_disabled()
        for number, place in enumerate(PLACES[:3], 1):
            frames.append(camera.picture(place, line_mm=245))
            phone.get_by_role("button", name="Add this place").click()
            expect(phone.locator("#outcome")).to_contain_text(f"{number} place")
        assert_fits(phone)
        phone.get_by_role("button", name="Save").click()
        expect(phone.locator("#sizes")).to_contain_text("1600 by 900")
    plane = Plane(boat.unit.read_settings().calibration)
    assert length_errors(camera, plane, np.random.default_rng(0)).max() < 0.01
    assert boat.client.get("/calibrate/board.pdf").data.startswith(b"%PDF")
    assert boat.client.post("/calibrate/save").status_code == 400
    boat.client.post("/calibrate/remove")
    assert boat.unit.read_settings().calibration is None
