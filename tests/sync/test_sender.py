"""Sender and receiver through a real broker."""

import signal
import time

import pytest

from fleet import tables
from haulcam.errors import HaulcamError
from haulcam.records import Alert, Animal, Watch
from haulcam.settings import Sync
from sync import link, protocol, sender
from sync.backoff import Backoff
from sync.batch import Batch, encode_batch
from sync.broker import Broker
from sync.ledger import Ledger
from sync.outbox import Outbox
from sync.sender import Sender
from tests.fleet.servers import HOST, Mosquitto, Relay, shore_process, wait_for
from tests.fleet.shores import (
    AUTHOR,
    Listener,
    counts_of,
    needs_mosquitto,
    receiving,
    rows_of,
    running,
)
from tests.sync.boats import FakeClock, fish

CRAB = Animal("crab", 0.9, "kept", "m1")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(sender, "LOOK_S", 0.05)
    monkeypatch.setattr(sender, "LONGEST_ONCE_WAIT_S", 0.2)


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", FakeClock()) as ledger:
        yield ledger


@pytest.fixture
def relay(broker):
    with Relay(broker.port) as relay:
        yield relay


def sender_of(ledger, route, **settings):
    return Sender(ledger, AUTHOR, Broker(HOST, route.port), Sync(**settings))


def backlog(ledger):
    return Outbox(ledger.database, AUTHOR).backlog()


def test_plain_json_goes_first_and_is_retained(ledger, store, broker):
    ledger.locate((52.41239, -4.08761))
    (first,) = ledger.append(CRAB)
    ledger.clock.wait(600)
    ledger.append(
        Animal("lobster", 0.7, "returned", "m1"), Watch(540, 60), Alert("cod", "Much cod")
    )
    with receiving(store, broker), Listener(broker) as live:
        sender_of(ledger, broker).run_once()
        live.await_json("receipt", 2)
        leaves = [message.topic.split("/")[3] for message in live.messages]
        assert leaves[:6] == ["alert", "status", "health", "trips", "hauls", "offer"]
        assert live.await_json("alert")[0]["text"] == "Much cod"
        wait_for(lambda: live.await_json("status")[-1] == {"online": False})
    with Listener(broker) as late:
        assert late.await_json("hauls/")[:1] == [
            {
                "unit": "unit-1",
                "vessel": "Morning Star",
                "trip": first.trip,
                "haul": first.haul,
                "revision": 4,
                "open": True,
                "started": "2026-05-01T06:00:00Z",
                "ended": "2026-05-01T06:10:00Z",
                "time_trusted": True,
                "observed_minutes": 9.0,
                "blind_minutes": 1.0,
                "area": "33E5",
                "models": ["m1"],
                "total": 2,
                "counts": {"crab": {"kept": 1}, "lobster": {"returned": 1}},
            }
        ]
        assert late.await_json("health")[0]["backlog"] == 0
        assert not late.heard("receipt")
        ledger.correct(first.stream, first.number, struck=True)
        with receiving(store, broker):
            sender_of(ledger, broker).run_once()
        wait_for(lambda: late.await_json("hauls/")[-1]["revision"] > 4)
        revised = late.await_json("hauls/")[-1]
        assert (revised["revision"], revised["total"], late.heard("alert")) == (5, 1, [])
    assert len(rows_of(store, tables.alerts)) == 1


def test_a_backlog_resumes_across_short_connections(tmp_path, ledger, store, broker, relay):
    fish(tmp_path / "ledger.db", 6000)
    relay.up_limit = 30_000
    with receiving(store, broker):
        sender_of(ledger, relay).run_once()
    assert counts_of(store) == ledger.counts()
    assert relay.connections >= 3
    assert relay.total_bytes < 6000 * 50


def test_fault_11_a_cut_after_connack_and_a_raising_callback(
    ledger, store, broker, relay, monkeypatch
):
    ledger.append(CRAB)
    on_message, raised = link.Link._on_message, []

    def faulty(self, client, data, message):
        if message.topic.endswith("receipt") and len(raised) < 2:
            raised.append(message)
            raise RuntimeError("a fault in a callback")
        on_message(self, client, data, message)

    monkeypatch.setattr(link.Link, "_on_message", faulty)
    monkeypatch.setattr(Backoff, "wait_s", lambda self, longest_s: 0.2)
    relay.down_limit = 4  # a CONNACK
    with receiving(store, broker), running(sender_of(ledger, relay).run):
        wait_for(lambda: relay.connections > 2)
        relay.down_limit = None
        wait_for(lambda: backlog(ledger) == 0)
    assert (len(raised), counts_of(store)) == (2, {"crab": 1})


@needs_mosquitto
def test_fault_12_the_broker_acknowledges_what_it_then_drops(tmp_path, ledger, store, broker):
    records = ledger.append(*[CRAB] * 5000)
    url = str(broker)
    with shore_process(tmp_path / "shore", "--broker", url) as shore:
        shore.child.send_signal(signal.SIGSTOP)
        with pytest.raises(HaulcamError, match=r"fleet serve.*5000 records are still to send"):
            sender_of(ledger, broker).run_once(patience_s=1)
        # Some of them do reach a shore that dies before it answers, and the rest go nowhere.
        with Listener(broker, "none") as boat:
            for record in records[::5]:
                payload = encode_batch(Batch("1", [record], []))
                boat.link.publish(link.Message(protocol.topic(AUTHOR.unit, "batch"), payload), 1)
            wait_for(lambda: boat.link.poll(0.05) or not boat.link.unconfirmed)
            shore.child.send_signal(signal.SIGCONT)
            wait_for(lambda: counts_of(store))
    assert backlog(ledger) == 5000
    with receiving(store, broker):
        sender_of(ledger, broker).run_once()
    assert counts_of(store) == {"crab": 5000}


def test_a_link_that_goes_dead_is_dropped_and_leaves_its_will(ledger, store, broker, relay):
    boat = sender_of(ledger, relay, interval_s=0)
    boat._link.silence_s = 1
    with receiving(store, broker), Listener(broker) as listener, running(boat.run):
        listener.await_json("receipt")
        relay.mute = True
        ledger.append(CRAB)
        wait_for(lambda: {"online": False} in listener.await_json("status"))
        relay.mute = False
        wait_for(lambda: counts_of(store) == {"crab": 1})


def test_no_news_is_no_traffic_but_an_alert_goes_at_once(ledger, store, broker, relay):
    boat = sender_of(ledger, relay, interval_s=3600)
    with receiving(store, broker), Listener(broker) as listener, running(boat.run):
        wait_for(lambda: listener.heard("receipt") and not boat._exchange.active)
        before = relay.up_bytes
        ledger.append(Watch(300))
        time.sleep(0.5)
        assert relay.up_bytes == before
        ledger.append(CRAB)
        wait_for(lambda: backlog(ledger) == 0)
        ledger.append(CRAB, Alert("cod", "Much cod"))
        wait_for(lambda: rows_of(store, tables.alerts))
        assert counts_of(store) == {"crab": 1}


def test_the_daily_budget_holds_across_restarts_and_leaves_room_for_alerts(
    tmp_path, ledger, store, broker, relay
):
    fish(tmp_path / "ledger.db", 3500)
    with receiving(store, broker), Listener(broker, "haulcam/v1/+/alert") as listener:
        for text in ("first", "second"):
            ledger.append(Alert("test", text))
            with pytest.raises(HaulcamError, match="daily_bytes are spent"):
                sender_of(ledger, relay, daily_bytes=70_000).run_once()
            wait_for(lambda text=text: listener.await_json("alert")[-1]["text"] == text)
        assert 20_000 < relay.total_bytes < 70_000
        assert backlog(ledger)
        ledger.clock.wait(hours=24)
        sender_of(ledger, relay, daily_bytes=70_000).run_once()
    assert counts_of(store) == ledger.counts()


def test_waits_double_up_to_a_limit_and_differ():
    first, second = ([backoff.wait_s(60) for _ in range(9)] for backoff in (Backoff(1), Backoff(1)))
    assert all(min(2**n, 60) / 2 <= wait_s <= min(2**n, 60) for n, wait_s in enumerate(first))
    assert first != second


@needs_mosquitto
def test_mqtt_5_is_tried_when_the_broker_refuses_3_1_1(tmp_path, ledger, store):
    ledger.append(CRAB)
    with Mosquitto(tmp_path) as server, Relay(server.port) as relay:
        relay.refuse_3_1_1 = True
        with receiving(store, Broker.parse(relay.url)):
            sender_of(ledger, relay).run_once()
        assert server.log.read_text().count("(p5,") == 2
    assert counts_of(store) == {"crab": 1}


@needs_mosquitto
def test_a_refusal_is_named(tmp_path, ledger):
    with Mosquitto(tmp_path, "allow_anonymous false") as server:
        boat = sender_of(ledger, server)
        with pytest.raises(HaulcamError, match="refused: not authorized"):
            boat.run_once(patience_s=1)
