"""The protocol with no broker: real ledgers and a real store, joined by a bad network."""

import random
import re
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet import tables
from fleet.store import Store
from haulcam.clock import Stamp
from haulcam.records import Animal, Record
from sync import exchange as exchanges
from sync import protocol
from sync.batch import Batch, Span, decode_batch, encode_batch
from sync.exchange import Exchange
from sync.ledger import Ledger
from sync.link import Message
from sync.notices import Author
from sync.outbox import Outbox
from tests.fleet.shores import AUTHOR, animals_of, counts_of, deliver, receiver_of, rows_of
from tests.sync.boats import FakeClock, fish

CRAB = Animal("crab", 0.9)
values = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=3,
)
names = st.sampled_from(["", "a", "33E5"])
any_record = st.builds(
    Record,
    st.sampled_from(["0" * 16, "f" * 16]),
    st.integers(1, 5),
    st.builds(Stamp, names, st.integers(0, 2**40), st.integers(0, 2**42), st.booleans()),
    names,
    names,
    names,
    st.fixed_dictionaries({"kind": st.text()}, optional={"x": values, "size_mm": values}),
)


@given(st.lists(any_record, max_size=12))
def test_a_batch_carries_any_kinds_and_fields(records):
    batch = Batch("1", records, [Span("a" * 16, 3, 9)])
    assert decode_batch(encode_batch(batch)) == batch


class Sea:
    """A boat and a shore between which messages are lost, doubled and reordered."""

    def __init__(self, folder, rng, loss):
        self.folder, self.rng, self.loss = folder, rng, loss
        self.clock, self.now, self.air, self.animals = FakeClock(), 0.0, [], []
        self.store = Store.open(folder / "shore", create=True)
        self.ledger = Ledger(folder / "ledger.db", self.clock)
        self.restart_boat()
        self.back_up()

    def restart_boat(self):
        self.ledger.close()
        self.ledger = Ledger(self.folder / "ledger.db", self.clock)
        self.exchange = Exchange(Outbox(self.ledger.database, AUTHOR), 8)
        self.exchange.request()

    def count(self):
        self.clock.wait(minutes=self.rng.choice([1, 30]))
        written = self.ledger.append(*[CRAB] * self.rng.randint(1, 25))
        self.animals += [record for record in written if record.kind == "animal"]
        target = self.rng.choice(self.animals)
        species = self.rng.choice(["cod", "eel"])
        self.ledger.correct(target.stream, target.number, species=species, struck=species == "eel")
        self.exchange.request()

    def back_up(self):
        self.store.close()
        self.backup = (self.folder / "shore" / "fleet.db").read_bytes()

    def restore(self):
        self.store.close()
        (self.folder / "shore" / "fleet.db").write_bytes(self.backup)

    def tick(self):
        self.now += 0.3
        while sending := self.exchange.next_message(self.now):
            self.send([Message(protocol.topic(AUTHOR.unit, sending[0]), sending[1])])
        self.rng.shuffle(self.air)
        arrived = [self.air.pop() for _ in range(self.rng.randint(0, len(self.air)))]
        receipts = [one for one in arrived if one.topic.endswith("receipt")]
        self.send(receiver_of(self.store).handle([one for one in arrived if one not in receipts]))
        decoded = [protocol.decode(one.payload, protocol.Receipt) for one in receipts]
        self.exchange.receive(decoded, self.now)

    def send(self, messages):
        for message in messages:
            if self.rng.random() >= self.loss:
                self.air += [message] * self.rng.choice([1, 1, 2, 3])

    def settle(self):
        self.exchange.request()
        for _ in range(20_000):
            if not self.exchange.active:
                return
            self.tick()
        raise AssertionError("the exchange never ends")


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 0.4]))
def test_every_record_arrives_once_under_loss_duplication_reordering_and_restores(seed, loss):
    rng = random.Random(seed)
    random.seed(seed)  # the jitter
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for name, size in (("SMALLEST_BATCH", 2), ("FIRST_BATCH", 4), ("LARGEST_BATCH", 16)):
            patch.setattr(exchanges, name, size)
        sea = Sea(Path(folder), rng, loss)
        events = [sea.tick, sea.count, sea.restart_boat, sea.back_up, sea.restore]
        for event in [sea.count, *rng.choices(events, [30, 4, 2, 2, 1], k=80)]:
            event()
        # An answer from before a restore may end one round. The next heartbeat finds that out.
        sea.settle()
        sea.settle()
        with sea.ledger as ledger, sea.store as store:
            assert Outbox(ledger.database, AUTHOR).backlog() == 0
            assert counts_of(store) == ledger.counts()
            stored = rows_of(store, tables.animals) + rows_of(store, tables.records)
            assert len(stored) == len(list(ledger.entries()))
            totals = {haul.name: haul.total for haul in rows_of(store, tables.hauls)}
            assert totals == {haul.id: haul.total for haul in ledger.summaries("haul")}


def test_an_idle_boat_finds_a_restored_shore_and_sends_only_the_gap(tmp_path, store):
    path, database = tmp_path / "ledger.db", tmp_path / "shore" / "fleet.db"
    clock = fish(path, 1000)
    with Ledger(path, clock) as ledger:
        deliver(ledger, store)
        store.close()
        backup = database.read_bytes()
        gap = ledger.append(CRAB, CRAB)
        for _ in range(2):
            deliver(ledger, store)
        (heartbeat,) = deliver(ledger, store)
        assert b"streams" not in heartbeat.payload
        store.close()
        database.write_bytes(backup)
        batches = [decode_batch(m.payload) for m in deliver(ledger, store) if "batch" in m.topic]
        assert [batch.records for batch in batches] == [gap]
        assert counts_of(store) == ledger.counts()


def test_more_streams_than_one_offer_lists(tmp_path, store):
    for _ in range(protocol.MAX_STREAMS + 10):
        with Ledger(tmp_path / "ledger.db") as ledger:
            ledger.append(CRAB)
    with Ledger(tmp_path / "ledger.db") as ledger:
        deliver(ledger, store)
    assert counts_of(store) == {"crab": protocol.MAX_STREAMS + 10}


@pytest.mark.parametrize("clone_author", [AUTHOR, Author("unit-2", "")])
def test_cloned_and_replaced_cards_neither_hide_nor_double(tmp_path, any_store, clone_author):
    with Ledger(tmp_path / "card.db") as ledger:
        ledger.append(CRAB)
        deliver(ledger, any_store)
        ledger.append(CRAB)
        ledger.hold("on the table at the power cut", CRAB)
    shutil.copy(tmp_path / "card.db", tmp_path / "clone.db")
    cards = [("card", AUTHOR), ("clone", clone_author), ("blank", AUTHOR), ("card", AUTHOR)]
    for name, author in cards:
        with Ledger(tmp_path / f"{name}.db") as ledger:
            for held in ledger.held():
                ledger.settle(held.key, held.animal)
            ledger.append(Animal(name, 0.9))
            deliver(ledger, any_store, author)
    assert counts_of(any_store) == {"crab": 3, "card": 2, "clone": 1, "blank": 1}


def test_records_keep_their_order_under_a_clock_stepped_both_ways(tmp_path, store):
    """Field fault 15."""
    clock = FakeClock(trusted=False)
    with Ledger(tmp_path / "ledger.db", clock) as ledger:
        for number, step_ms in enumerate([-(10**11), 10**12, -(10**13), 0]):
            clock.wait(minutes=30)
            clock.wall_ms += step_ms
            if number == 3:
                clock.wall_ms, clock.trusted = FakeClock().wall_ms, True
            ledger.append(Animal(str(number), 0.9))
        deliver(ledger, store)
    rows = [(row["species"], row["time_trusted"]) for row in animals_of(store)]
    assert rows == [("0", False), ("1", False), ("2", False), ("3", True)]


def test_a_shore_that_keeps_nothing_is_not_flooded(tmp_path):
    with Ledger(tmp_path / "ledger.db") as ledger:
        ledger.append(CRAB)
        exchange, sent = Exchange(Outbox(ledger.database, AUTHOR), 900), 0
        exchange.request()
        for second in range(3600):
            while sending := exchange.next_message(second):
                leaf, payload = sending
                about = (
                    decode_batch(payload)
                    if leaf == "batch"
                    else protocol.decode(payload, protocol.Offer)
                )
                exchange.receive([protocol.Receipt(about.id, checkpoint="a")], second)
                sent += 1
    assert exchange.active
    assert sent < 40


def test_the_protocol_page_decodes_its_own_example_as_we_do():
    page = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
    payload = zlib.compress(re.findall(r"\n```json\n(.*?)```", page, re.DOTALL)[-1].encode())
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    batch = decode_batch(payload)
    theirs = [(name, *rest) for name, _, *rest in scope["records"](encode_batch(batch))]
    assert theirs == [((r.stream, r.number), r.stamp.wall_ms, r.fields) for r in batch.records]
    assert [record.body.__class__.__name__ for record in batch.records] == ["Animal", "Watch"]
