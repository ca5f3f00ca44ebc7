"""Fixtures for tests that need a shore, and plain ways to look at one."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial

import pytest
import sqlalchemy as sql

from fleet import intake, tables
from fleet.embedded_broker import embedded_broker
from fleet.listing import Selection, list_animals
from fleet.store import Store
from haulcam.species import SpeciesCodes
from sync import protocol
from sync.broker import Broker
from sync.exchange import Exchange
from sync.link import Link, Message
from sync.notices import Author
from sync.outbox import Outbox
from sync.receiver import Receiver
from tests.fleet import servers

AUTHOR = Author("unit-1", "Morning Star")
needs_mosquitto = pytest.mark.skipif(not servers.MOSQUITTO, reason="Mosquitto is not installed")


@pytest.fixture(scope="session")
def postgresql():
    if not servers.INITDB:
        pytest.skip("PostgreSQL is not installed")
    with servers.PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def any_store(request, tmp_path):
    url = (
        request.getfixturevalue("postgresql").new_database() if request.param != "sqlite" else None
    )
    with Store.open(tmp_path / "shore", url, create=True) as store:
        yield store


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "shore", create=True) as store:
        yield store


@pytest.fixture
def broker(tmp_path):
    """Mosquitto, or where it is not installed the embedded broker."""
    if servers.MOSQUITTO:
        with servers.Mosquitto(tmp_path) as server:
            yield Broker.parse(server.url)
    else:
        with embedded_broker(servers.free_port()) as embedded:
            yield embedded


def receiver_of(store):
    return Receiver(partial(intake.commit, store), partial(intake.set_aside, store))


@contextmanager
def running(job):
    """Run `job(stop)` in a thread for the length of the block."""
    stop = threading.Event()
    thread = threading.Thread(target=job, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(60)


@contextmanager
def receiving(store, broker):
    receiver = receiver_of(store)
    with running(partial(receiver.run, broker)):
        assert receiver.listening.wait(60)
        yield


def deliver(ledger, store, author=AUTHOR):
    """Run the protocol to its end with no broker in between. Returns what the boat sent."""
    exchange, receiver = Exchange(Outbox(ledger.database, author), 1), receiver_of(store)
    exchange.request()
    sent = []
    while exchange.active:
        leaf, payload = exchange.next_message(0)
        sent.append(Message(protocol.topic(author.unit, leaf), payload))
        answers = receiver.handle(sent[-1:])
        exchange.receive([protocol.decode(one.payload, protocol.Receipt) for one in answers], 0)
    return sent


def animals_of(store):
    with store.transaction() as connection:
        listing = list_animals(connection, Selection(), SpeciesCodes())
        return [dict(zip(listing.columns, row, strict=True)) for row in listing.rows]


def rows_of(store, table):
    with store.transaction() as connection:
        return connection.execute(sql.select(table)).all()


def counts_of(store):
    """The shore's totals by species, having checked that its two ways of counting agree."""
    with store.transaction() as connection:
        totals = Counter()
        for row in connection.execute(sql.select(tables.catches)):
            totals[row.species] += row.animals
        standing = sql.select(tables.animals.c.species).where(~tables.animals.c.struck)
        assert Counter(connection.scalars(standing)) == totals
    return dict(totals)


class Listener:
    """A plain subscriber."""

    def __init__(self, broker, topic="haulcam/#"):
        self.link, self.messages = Link(broker, [topic], 60), []
        self.link.open()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.link.leave()

    def heard(self, part):
        self.messages += self.link.poll(0.02)
        return [message for message in self.messages if part in message.topic]

    def await_json(self, part, count=1):
        servers.wait_for(lambda: len(self.heard(part)) >= count)
        return [json.loads(message.payload) for message in self.heard(part)]
