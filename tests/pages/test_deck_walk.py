"""The fisher's page in Chromium."""

import csv
import io
import sys
import zipfile
from urllib.parse import urlsplit

from playwright.sync_api import expect

from haulcam.live import PREVIEW, Fault, InView, preview_is_wanted
from tests.fleet.servers import Process, free_port, wait_for
from tests.pages.boat import JPEG, MARKUP
from tests.pages.browser import assert_fits

expect.set_options(timeout=60_000)


def figures(page, species):
    return page.locator(f'[data-species="{species}"] td' if species else ".all td")


def press(page, name):
    with page.expect_navigation():
        page.locator("button, a", has_text=name).first.click()
    assert_fits(page)


def test_a_new_unit(page, boat):
    with boat.served() as url:
        for path, words in [
            ("", "The counter is not running"),
            ("animals", "No animals yet"),
            ("trips", "No trips yet"),
            ("setup", "Waiting for the camera"),
            ("corrections.zip", "No corrected animal has a picture yet"),
        ]:
            page.goto(url + path)
            expect(page.locator("main")).to_contain_text(words)
            assert_fits(page)


def test_a_day_of_fishing(page, boat):
    boat.set(vessel=MARKUP, alerts=[{"species": "Lobster", "more_than": 1, "per": "trip"}])
    boat.report(faults=[Fault("window", "Wipe the window")])
    with boat.served() as url:
        page.goto(url)
        expect(page.locator(".brand")).to_have_text(MARKUP)
        expect(page.locator("#faults")).to_have_text("Wipe the window")
        press(page, "Start haul")
        for species in (MARKUP, "lobster", "crab", "crab"):
            boat.catch(species)
        expect(figures(page, "")).to_have_text(["4", "4"])
        expect(page.locator("#sending")).to_have_text("1 haul waiting to send")
        expect(page.locator("#latest img").first).to_have_js_property("naturalWidth", 160)
        expect(page.locator("#rate rect")).to_have_count(3)
        for control in page.locator("#controls :is(a, button), nav a").all():
            assert control.bounding_box()["height"] >= 56

        press(page, "Crab")
        press(page, "Lobster")
        expect(figures(page, "lobster")).to_have_text(["2", "2"])
        expect(page.locator(".alarm")).to_have_text("2 Lobster this trip (limit 1)")
        page.locator("#latest a").last.click()
        press(page, "Not an animal")
        press(page, "Add a missed one")
        page.get_by_label("Another species").fill(" Conger  eel")
        with page.expect_navigation():
            page.get_by_role("button", name="Add", exact=True).click()
        press(page, "End haul")
        press(page, "Enter pots")
        for step in ("+10", "-1", "-1"):
            page.get_by_role("button", name=step, exact=True).click()
        press(page, "Save")
        expect(page.locator("#figures")).to_contain_text("Last haul")
        expect(page.locator("#figures")).to_contain_text("0.5 per pot")
        boat.catch("crab")
        expect(figures(page, "crab")).to_have_text(["1", "2"])

        press(page, "Trips")
        with page.expect_download() as download:
            page.get_by_text("With pictures").click()
        with zipfile.ZipFile(download.value.path()) as archive:
            rows = list(csv.DictReader(io.StringIO(archive.read("catch.csv").decode("utf-8-sig"))))
            assert {row["picture"] for row in rows} - {""} == set(archive.namelist()[1:])
        assert [(row["species"], row["seen_as"], row["pots"]) for row in rows] == [
            ("lobster", "lobster", "8"),
            ("crab", "crab", "8"),
            ("lobster", "crab", "8"),
            ("conger eel", "conger eel", "8"),
            ("crab", "crab", ""),
        ]
        press(page, "End trip")
        assert not boat.ledger.under_way().trip


def test_setting_up(page, boat):
    boat.report([InView(MARKUP, 0.87, (0.2, 0.2, 0.6, 0.7), True)])
    (boat.unit.runtime_folder / PREVIEW).write_bytes(JPEG)

    def draw(zone, corners):
        page.get_by_role("button", name=zone).click()
        box = page.locator("#view").bounding_box()
        for x, y in corners:
            page.locator("#view").click(position={"x": x * box["width"], "y": y * box["height"]})
        page.get_by_role("button", name="Save").click()

    with boat.served() as url:
        page.goto(url)
        assert not preview_is_wanted(boat.unit)
        page.goto(url + "setup")
        expect(page.locator("#boxes text")).to_have_text(f"{MARKUP} 87%")
        draw("Kept", [(0.04, 0.04), (0.4, 0.04), (0.04, 0.96)])
        expect(page.locator("#advice")).to_contain_text("Saved")
        kept = boat.unit.read_settings().counting.kept
        assert [(round(x, 1), y) for x, y in kept] == [(0, 0), (0.4, 0), (0, 1)]
        draw("Ignore", [(0.04, 0.04), (0.96, 0.04), (0.96, 0.96), (0.04, 0.96)])
        expect(page.locator("#advice")).to_contain_text("leaves no room")
        assert boat.unit.read_settings().counting.ignore == []
        page.get_by_role("button", name="Exact").click()
        expect(page.get_by_role("button", name="Exact")).to_have_attribute("aria-pressed", "true")
        assert boat.unit.read_settings().position.share == "exact"
        assert_fits(page)
        page.goto(url)
        wait_for(lambda: not preview_is_wanted(boat.unit))


def test_old_figures_are_marked_and_night_is_remembered(phone, boat):
    with boat.served() as url:
        phone.goto(url)
        phone.locator("[data-night]").click()
        phone.reload()
        expect(phone.locator("body")).to_have_css("background-color", "rgb(5, 9, 13)")
    expect(phone.locator("#adrift")).to_be_visible()
    boat.catch()
    with boat.served(urlsplit(url).port):
        expect(figures(phone, "crab")).to_have_text(["1", "1"])
        expect(phone.locator("#adrift")).to_be_hidden()


def test_another_site_cannot_strike_an_animal(phone, boat, tmp_path):
    record, port = boat.catch(), free_port()
    command = [sys.executable, "-u", "-m", "http.server", port, "-b", "127.0.0.1", "-d", tmp_path]
    with boat.served() as url, Process(command, tmp_path / "other.log", "Serving"):
        (tmp_path / "index.html").write_text(
            f'<form method=post action="{url}animals/{record.id}">'
            "<button name=strike value=false>Win</button></form>"
        )
        phone.goto(f"http://127.0.0.1:{port}/")
        phone.get_by_text("Win").click()
        expect(phone.locator("main")).to_contain_text("Another site")
    assert boat.ledger.counts() == {"crab": 1}
