"""The dashboard's pages and its export, over HTTP, with a large fleet in SQLite.

python -m benchmarks.dashboard_scale [--vessels 500] [--animals 5000000]
"""

import argparse
import json
import random
import statistics
import tempfile
import time
import urllib.request
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.processes import memory_mb
from demo.vessels import made_up_animal
from fleet import intake
from fleet.store import Store
from haulcam.areas import area_name
from haulcam.clock import Stamp
from haulcam.records import Alert, Animal, Record, fields_of
from sync.batch import Batch
from sync.delivery import Delivery, Health
from sync.protocol import Offer
from tests.fleet.servers import HOST, free_port, shore_process
from tests.sync.boats import SPECIES

DAY_MS, SEASON_DAYS, HAULS_A_TRIP = 86_400_000, 180, 4
ROUNDS = 15
FAULT = {"code": "window", "text": "Wipe the window: it is fogged or blocked."}
RNG = random.Random(0)
BODIES = [
    fields_of(
        Animal(species, 0.9, fate, "crustaceans-3fa9c21e", 3.5, made_up_animal(species, RNG).traits)
    )
    for species, share in SPECIES.items()
    for fate in ["kept"] * 5 + ["returned"] * 4 + ["unknown"]
    for _ in range(10 * share)
]
"""The crabs and lobsters, two thirds of all, are sexed, and most of them measured."""
BYCATCH = fields_of(Alert("bycatch", "21 cod this trip (limit 20)"))

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def season(number: int, animals: int, stream: str) -> Delivery:
    """Hauls of 40 to 160 animals, on days of the last six months, and on this one."""
    rng, records = random.Random(stream), []
    home, now_ms = (rng.uniform(49, 60), rng.uniform(-11, 3)), time.time_ns() // 10**6
    haul = 0
    while animals:
        count = min(animals, rng.randint(40, 160))
        if haul % HAULS_A_TRIP == 0:
            time_ms = now_ms - (rng.randrange(SEASON_DAYS) if haul else 0) * DAY_MS
        area = area_name(*(degrees + rng.gauss(0, 0.4) for degrees in home))
        place = f"t{stream}{haul // HAULS_A_TRIP}", f"h{stream}{haul}", area
        for fields in rng.choices(BODIES, k=count) + [BYCATCH] * (rng.random() < 0.1):
            time_ms += 1000
            stamp = Stamp(stream[-12:], time_ms % 10**11, time_ms, True)
            records.append(Record(stream, len(records) + 1, stamp, *place, fields))
        animals, haul = animals - count, haul + 1
    return Delivery(f"sim-{number}", Batch("b", records, []))


def build(store: Store, vessels: int, animals: int) -> None:
    """Through the shore's own intake."""
    for number in range(vessels):
        health = {"model": "crustaceans-3fa9c21e", "faults": [FAULT] * (number % 20 == 0)}
        news = [Offer("o", [], None, f"Vessel {number}", 0), Health(json.dumps(health))]
        deliveries = [Delivery(f"sim-{number}", content) for content in news]
        intake.commit(store, [*deliveries, season(number, animals // vessels, f"{number:016x}")])


def fetch_ms(url: str) -> float:
    start = time.perf_counter()
    with direct.open(url) as answer:
        answer.read()
    return 1000 * (time.perf_counter() - start)


def time_pages(url: str, store: Store, vessels: int) -> int:
    """A haul arrives before each request, so nothing is served from a cache. Gives the animals."""
    month = (datetime.now(UTC) - timedelta(30)).date()
    paths = [
        *("", "catch", f"catch?species=crab&fate=kept&since={month}", "vessels/sim-0", "alerts"),
        *("api/v1/vessels", "api/v1/catch", "api/v1/sizes", "api/v1/hauls", "api/v1/alerts"),
    ]
    print(f"{'page':50}{'median':>8}{'worst':>8}  ms")
    arrivals = 0
    for path in paths:
        times = []
        for _ in range(ROUNDS):
            arrivals += 1
            intake.commit(store, [season(arrivals % vessels, 40, f"f{arrivals:015x}")])
            times.append(fetch_ms(url + path))
        print(f"/{path:49}{statistics.median(times):8.0f}{max(times):8.0f}", flush=True)
    return 40 * arrivals


def time_export(url: str, pid: int, expected: int) -> None:
    start, rows, samples = time.monotonic(), -1, [memory_mb(pid)]
    with direct.open(f"{url}api/v1/export/animals.csv") as answer:
        while chunk := answer.read(2**20):
            rows += chunk.count(b"\n")
            samples.append(memory_mb(pid))
    assert rows == expected, f"{rows} rows for {expected} animals"
    print(
        f"Exported {rows:,} animals in {time.monotonic() - start:.0f} s. The server held "
        f"{samples[0]:.0f} MB before, {samples[len(samples) // 10]:.0f} MB a tenth of the way, "
        f"and {max(samples):.0f} MB at most."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vessels", type=int, default=500)
    parser.add_argument("--animals", type=int, default=5_000_000)
    parser.add_argument("--no-export", action="store_true")
    options = parser.parse_args()
    vessels, animals = options.vessels, options.animals // options.vessels * options.vessels
    with (
        tempfile.TemporaryDirectory() as folder,
        Store.open(shore := Path(folder, "shore"), create=True) as store,
    ):
        start = time.monotonic()
        build(store, vessels, animals)
        print(
            f"Stored {animals:,} animals of {vessels} vessels in {time.monotonic() - start:.0f} s"
        )
        port = free_port()
        with shore_process(shore, "--broker-port", free_port(), "--port", port) as serve:
            url = f"http://{HOST}:{port}/"
            print(f"The first page, asked for as the server starts: {fetch_ms(url):.0f} ms")
            animals += time_pages(url, store, vessels)
            print(f"The server holds {memory_mb(serve.child.pid):.0f} MB")
            if not options.no_export:
                time_export(url, serve.child.pid, animals)


if __name__ == "__main__":
    main()
