"""Bytes and time for a backlog, beside one QoS 1 JSON message for each animal with paho.

Bytes are those of the TCP stream, both ways. Our time runs until shore has committed everything and
the boat has its receipt. The baseline's runs only until the broker's last PUBACK, and nobody stores
the messages, except in the last row: there it runs until a subscriber has committed each in turn.
"""

import argparse
import json
import shutil
import sqlite3
import tempfile
import threading
import time
from pathlib import Path

from paho.mqtt import client as mqtt

from fleet.store import Store
from haulcam.clock import to_iso
from sync.broker import Broker
from sync.ledger import Ledger
from sync.sender import Sender
from tests.fleet.servers import HOST, Mosquitto, Relay, shore_process
from tests.fleet.shores import AUTHOR, counts_of
from tests.sync.boats import fish

BROKER = "allow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 10000000"
STORED = "loopback, baseline stored"
LINKS = {
    "loopback": (0.0, None),
    "4G: 2 Mbit/s, 60 ms round trip": (0.03, 250_000),
    "3G: 384 kbit/s, 200 ms round trip": (0.1, 48_000),
    STORED: (0.0, None),
}


def one_message_each(path: Path) -> list[str]:
    """The same facts that shore's export gives for an animal."""
    with Ledger(path) as ledger:
        records = [entry.record for entry in ledger.entries() if entry.record.kind == "animal"]
    return [
        json.dumps(
            {
                "id": record.id,
                "time": to_iso(record.stamp.wall_ms),
                "time_trusted": record.stamp.trusted,
                "trip": record.trip,
                "haul": record.haul,
                "area": record.area,
                **{name: value for name, value in record.fields.items() if name != "kind"},
            },
            separators=(",", ":"),
        )
        for record in records
    ]


def baseline(messages: list[str], port: int) -> float:
    start = time.perf_counter()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.connect(HOST, port)
    client.loop_start()
    sent = []
    for message in messages:
        sent.append(client.publish(f"haulcam/{AUTHOR.unit}/animal", message, qos=1))
        if len(sent) > 30_000:  # paho has 65,535 message ids
            sent[-30_000].wait_for_publish()
    for message in sent:
        message.wait_for_publish()
    elapsed_s = time.perf_counter() - start
    client.disconnect()
    client.loop_stop()
    return elapsed_s


def stored_baseline(messages: list[str], port: int, broker: Mosquitto, folder: Path) -> float:
    database = sqlite3.connect(folder / "plain.db", isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE animals (id TEXT PRIMARY KEY, body BLOB)"
    )
    subscribed, done = threading.Event(), threading.Event()

    def store(client: mqtt.Client, data: None, message: mqtt.MQTTMessage) -> None:
        row = (json.loads(message.payload)["id"], message.payload)
        if database.execute("INSERT INTO animals VALUES (?, ?)", row).lastrowid == len(messages):
            done.set()

    shore = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    shore.on_message, shore.on_subscribe = store, lambda *_: subscribed.set()
    shore.connect(HOST, broker.port)
    shore.subscribe("haulcam/+/animal", qos=1)
    shore.loop_start()
    assert subscribed.wait(60)
    start = time.perf_counter()
    baseline(messages, port)
    assert done.wait(600)
    elapsed_s = time.perf_counter() - start
    shore.disconnect()
    shore.loop_stop()
    database.close()
    return elapsed_s


def ours(path: Path, folder: Path, broker: Mosquitto, port: int) -> float:
    copy = shutil.copy(path, folder)
    with shore_process(folder / "shore", "--broker", broker.url), Ledger(Path(copy)) as ledger:
        start = time.perf_counter()
        Sender(ledger, AUTHOR, Broker(HOST, port)).run_once()
        elapsed_s = time.perf_counter() - start
        with Store.open(folder / "shore") as store:
            assert counts_of(store) == ledger.counts()
    return elapsed_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--animals", type=int, default=10_000)
    animals = parser.parse_args().animals
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fish(folder / "ledger.db", animals)
        messages = one_message_each(folder / "ledger.db")
        print(f"{animals} simulated animals, with their summaries, alerts and watch records")
        print("| Link | Bytes an animal | Baseline | Ratio | Seconds | Baseline | Ratio |")
        with Mosquitto(folder, BROKER) as broker:
            for link, shape in LINKS.items():
                with Relay(broker.port, *shape) as relay:
                    run = Path(tempfile.mkdtemp(dir=folder))
                    our_s = ours(folder / "ledger.db", run, broker, relay.port)
                    our_bytes = relay.total_bytes / animals
                with Relay(broker.port, *shape) as relay:
                    if link == STORED:
                        their_s = stored_baseline(messages, relay.port, broker, run)
                    else:
                        their_s = baseline(messages, relay.port)
                    their_bytes = relay.total_bytes / animals
                print(
                    f"| {link} | {our_bytes:.1f} | {their_bytes:.0f} | "
                    f"{their_bytes / our_bytes:.1f} | {our_s:.2f} | {their_s:.2f} | "
                    f"{their_s / our_s:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
