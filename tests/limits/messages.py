"""A boat's messages, damaged, through the receiver into a store and out to its readers."""

import json
import time
import zlib

from fleet import intake, tables
from fleet.dashboard.service import dashboard_site
from fleet.dashboard.totals import Totals
from fleet.store import Store
from haulcam import records
from haulcam.records import Record, fields_of
from sync import protocol
from sync.batch import Batch, Span, encode_batch
from sync.delivery import read_message
from sync.link import Message
from tests.fleet.shores import animals_of, counts_of
from tests.limits.mangling import mangle_bytes, mangle_text, mangle_values
from tests.sync.boats import FakeClock

STREAM = "a" * 16
TRAITS = records.Traits({"width": 141.5}, 9000, {"sex": "male"}, landing="within")
BODIES = [
    records.Mark("haul", "start", by_hand=True),
    records.Animal("crab", 0.9, "kept", "model", 2.5, TRAITS),
    records.Watch(60, 5, "dark"),
    records.Correction(STREAM, 2, 1, "lobster", "returned"),
    records.Alert("bycatch", "Too many cod"),
    records.Effort(40, 1),
    records.Finding("hole", 0.8, [(0.1, 0.1), (0.2, 0.1), (0.2, 0.3)], 4.0),
    records.ClockFix(),
    records.Animal("cod", 0.5),
]
NOTICES = {
    "offer": {"id": "1", "streams": [STREAM], "checkpoint": "a", "vessel": "Gull", "backlog": 9},
    "health": {"temperature_c": 51.5, "faults": [{"code": "dark", "text": "Dark"}], "model": "m"},
    "status": {"online": True},
    "alert": dict.fromkeys(("unit", "vessel", "id", "code", "text", "time"), "a")
    | {"time_ms": 10**12, "time_trusted": True},
}
PAGES = ["", "catch", "alerts", "vessels/unit-1"]
PAGES += [f"api/v1/{name}" for name in ("vessels", "catch", "sizes", "hauls", "alerts")]
PAGES += [f"api/v1/export/{name}" for name in ("animals.xlsx", "hauls.csv", "lengths.json")]


def columns():
    clock, rows = FakeClock(trusted=False), []
    clock.wall_ms = (time.time_ns() // 10**9 - 3600) * 1000  # pages show the latest days
    for number, body in enumerate(BODIES, 1):
        clock.wait(30)
        clock.trusted |= isinstance(body, records.ClockFix)
        rows.append(Record(STREAM, number, clock(), "trip", "haul", "33E5", fields_of(body)))
    return json.loads(zlib.decompress(encode_batch(Batch("1", rows, [Span(STREAM, 10, 12)]))))


def messages(folder):
    """What is read can be stored, counts once if it comes twice, and breaks no page or export."""
    batch, store = columns(), Store.open(folder, create=True)
    site = dashboard_site(store, totals := Totals(store), folder, local=True)
    site.testing = True

    def attempt(rng):
        leaf, content = rng.choice([("batch", batch)] * 12 + list(NOTICES.items()))
        payload = json.dumps(mangle_values(content, rng)).encode()
        payload = mangle_text(payload, rng) if rng.random() < 0.1 else payload
        payload = zlib.compress(payload) if leaf == "batch" else payload
        payload = mangle_bytes(payload, rng) if rng.random() < 0.05 else payload
        delivery = read_message(Message(protocol.topic("unit-1", leaf), payload))
        with store.transaction(write=True) as connection:
            for table in reversed(tables.animals.metadata.sorted_tables):
                connection.execute(table.delete())
        intake.commit(store, [delivery])
        counts = counts_of(store)
        intake.commit(store, [delivery])
        assert counts_of(store) == counts
        assert len(animals_of(store)) >= sum(counts.values())
        totals.__init__(store)  # it would not notice that the tables were emptied
        for page in rng.sample(PAGES, 3):
            assert site.test_client().get(f"/{page}", buffered=True).status_code == 200, page

    return attempt
