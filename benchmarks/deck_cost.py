"""How soon a counted animal shows in Chromium, and what an open page costs the unit.

python -m benchmarks.deck_cost [--seconds 45] [--history 20000]
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.processes import cpu_s, memory_mb
from demo.camera import simulated_camera
from haulcam.edits import change_settings
from haulcam.live import read_live
from haulcam.records import Animal
from haulcam.unit import Unit
from sync.browsing import last_serial
from sync.ledger import Ledger
from tests.fleet.servers import HOST, free_port, haulcam_process, wait_for
from tests.pages.browser import chromium, visitor
from tests.sync.boats import fish

RULES = [
    {"species": "lobster", "above_percent": 30, "minutes": 10},
    {"species": "crab", "more_than": 20, "per": "trip"},
]
TRAWL_ANIMALS_A_SECOND = 3
WATCH_TALLY = """() => new MutationObserver(() => requestAnimationFrame(() =>
    noteTotal(Number(document.querySelector(".all .trip").textContent.replaceAll(",", "")))
)).observe(document.getElementById("figures"), { childList: true })"""


class Bench:
    def __init__(self, page: Any, url: str, ledger: Ledger, deck: int, seconds: float) -> None:
        self._page, self._url, self._ledger, self._deck = page, url, ledger, deck
        self._seconds = seconds
        self._shown: list[tuple[float, int]] = []
        page.expose_function("noteTotal", lambda n: self._shown.append((time.monotonic(), n)))

    def tally(self, name: str, feed: Callable[[], object] = lambda: None) -> None:
        """From the stamp on an animal's record to the frame that draws the new total."""
        self._ledger.append(Animal("crab", 0.9))  # the page now shows this trip, not the last
        self._page.goto(self._url)
        self._page.evaluate(WATCH_TALLY)
        self._shown.clear()
        serial = last_serial(self._ledger.database)
        (share,) = self._spend([self._deck], feed)
        records = [entry.record for entry in self._ledger.entries()]
        self._page.wait_for_timeout(3000)
        trip = [r for r in records if r.kind == "animal" and r.trip == records[-1].trip]
        fresh = {record.id for record in records[serial:]}
        delays_s = [
            min(at_s for at_s, shown in self._shown if shown >= total) - r.stamp.monotonic_ms / 1000
            for total, r in enumerate(trip, 1)
            if r.id in fresh
        ]
        print(
            f"{name}: {len(delays_s)} animals shown after {statistics.median(delays_s):.2f} s "
            f"(worst {max(delays_s):.2f} s); the deck used {share:.1f}% of a core",
            flush=True,
        )

    def other(self, name: str, path: str, counter: int) -> None:
        self._page.goto(self._url + path)
        deck, counting = self._spend([self._deck, counter], lambda: None, 1 / 3)
        print(
            f"{name}: the deck used {deck:.1f}% of a core, the counter {counting:.0f}%", flush=True
        )

    def _spend(self, pids: list[int], feed: Callable[[], object], part: float = 1) -> list[float]:
        start, before = time.monotonic(), [cpu_s(pid) for pid in pids]
        while (spent_s := time.monotonic() - start) < part * self._seconds:
            feed()
            self._page.wait_for_timeout(random.expovariate(TRAWL_ANIMALS_A_SECOND) * 1000)
        return [100 * (cpu_s(pid) - was) / spent_s for pid, was in zip(pids, before, strict=True)]


def an_hour_of_trawling(ledger: Ledger) -> None:
    count, now = 3600 * TRAWL_ANIMALS_A_SECOND, ledger.clock
    ages_s = (back / TRAWL_ANIMALS_A_SECOND for back in range(count, 0, -1))
    ledger.clock = lambda: now().earlier_by(next(ages_s))
    ledger.append(*(Animal(random.choice(["crab", "lobster"]), 0.9) for _ in range(count)))
    ledger.clock = now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--history", type=int, default=20_000, help="animals of earlier trips")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder, port = Path(name), free_port()
        unit = Unit.create(folder / "unit")
        (unit.folder / "run").mkdir()
        change_settings(unit, {"position": {"gpsd": ""}, "alerts": RULES})
        fish(unit.ledger_path, options.history)
        data = ("--data", unit.folder)
        with (
            haulcam_process(folder / "deck.log", "deck", *data, "--port", port, ready="at") as deck,
            Ledger(unit.ledger_path) as ledger,
            visitor(browser, "phone") as page,
        ):
            bench = Bench(page, f"http://{HOST}:{port}/", ledger, deck.child.pid, options.seconds)
            with (
                simulated_camera() as camera,
                haulcam_process(folder / "run.log", "run", "--source", camera, *data) as counter,
            ):
                wait_for(lambda: read_live(unit).health.counting)
                bench.tally("Tally, with the counter on a simulated table")
                bench.other("No page open", "shared/mark.svg", counter.child.pid)
                bench.other("Set-up view", "setup", counter.child.pid)
            an_hour_of_trawling(ledger)
            bench.tally(
                f"Tally, an hour into {TRAWL_ANIMALS_A_SECOND} animals a second, written directly",
                lambda: ledger.append(Animal("crab", 0.9)),
            )
            print(f"The deck process holds {memory_mb(deck.child.pid):.0f} MB")


if __name__ == "__main__":
    main()
