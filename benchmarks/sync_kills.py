"""Records written and sent while sender, broker and receiver are killed and the link is cut."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from fleet import tables
from fleet.store import Store
from haulcam.unit import Unit
from sync.ledger import Ledger
from sync.outbox import Outbox
from tests.fleet.servers import (
    Mosquitto,
    PostgreSQL,
    Relay,
    haulcam_process,
    shore_process,
    wait_for,
)
from tests.fleet.shores import AUTHOR, animals_of, counts_of, rows_of
from tests.sync.boats import FakeClock, fish

IN_FLIGHT_BYTES = 1500
"""More than a connection and an offer: a fault waits until records or summaries are on the wire."""
BYTES_EACH = 50
"""Up to this many bytes pass between faults for each new animal. With far fewer, every fault falls
among the summaries, no batch is ever in flight, and the sender rightly backs off for minutes."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--animals", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, clock = random.Random(options.seed), FakeClock()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        unit = Unit.create(folder / "unit")
        (unit.folder / "settings.toml").write_text("[sync]\ninterval_s = 0\n")
        ledger = stack.enter_context(Ledger(unit.ledger_path))
        url = stack.enter_context(PostgreSQL()).new_database() if options.postgresql else None
        store = stack.enter_context(Store.open(folder / "shore", url, create=True))
        broker = stack.enter_context(Mosquitto(folder))
        relay = stack.enter_context(Relay(broker.port))
        receiver = stack.enter_context(shore_process(folder / "shore", "--broker", broker.url))
        sync = ("sync", "--data", unit.folder, "--broker", relay.url)
        sender = stack.enter_context(haulcam_process(folder / "sync.log", *sync))
        victims = {"sender": sender, "broker": broker, "receiver": receiver, "link": None}
        faults, pending, start = Counter(), 0, time.monotonic()
        outbox = Outbox(ledger.database, AUTHOR)
        for number in range(options.faults):
            share = len(range(number, options.animals, options.faults))
            enough = relay.up_bytes + IN_FLIGHT_BYTES + rng.randrange(BYTES_EACH * share)
            fish(unit.ledger_path, share, rng.getrandbits(32), clock)
            wait_for(
                lambda enough=enough: relay.up_bytes >= enough or not outbox.backlog(), 120, 0.002
            )
            name = rng.choice(list(victims))
            if victim := victims[name]:
                victim.stop()
            else:
                relay.cut()
            pending += outbox.backlog() > 0
            faults[name] += 1
            if victim:
                victim.start(wait=name != "sender")
        sender.stop()
        subprocess.run([*map(str, sender.command), "--once"], check=True)
        written = [entry.record for entry in ledger.entries()]
        animals = Counter((r.id, r.fields["species"]) for r in written if r.kind == "animal")
        arrived = Counter((row["id"], row["species"]) for row in animals_of(store))
        others = len(rows_of(store, tables.records)) - (len(written) - animals.total())
        lost = (animals - arrived).total() + max(-others, 0)
        doubled = (arrived - animals).total() + max(others, 0)
        agree = counts_of(store) == ledger.counts()
        print(f"{len(written)} records, of which {animals.total()} are animals")
        print(f"{faults.total()} faults in {time.monotonic() - start:.0f} s: {dict(faults)}")
        print(f"{pending} struck while records were unacknowledged")
        print(f"{lost} lost, {doubled} doubled; haul totals {'agree' if agree else 'DIFFER'}")
    return int(bool(lost or doubled or not agree))


if __name__ == "__main__":
    sys.exit(main())
