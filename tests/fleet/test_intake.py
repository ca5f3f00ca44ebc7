import json
import random
import threading
import zlib

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from fleet import tables
from fleet.numbers import StreamNumbers
from fleet.store import Store
from haulcam.clock import Stamp
from haulcam.errors import HaulcamError
from haulcam.records import Record
from sync import protocol
from sync.batch import Batch, Span, encode_batch
from sync.ledger import Ledger
from sync.link import Message
from sync.receiver import StoreError
from tests.fleet.shores import counts_of, receiver_of, rows_of
from tests.sync.boats import MAY_DAY_MS, fish

STREAM = "a" * 16
CRAB = {"kind": "animal", "species": "crab", "score": 0.9}


def record(number, fields=CRAB, stream=STREAM):
    return Record(stream, number, Stamp("b", number, MAY_DAY_MS, True), "t1", "h1", "", fields)


def message(records, lost=(), unit="unit-1"):
    return Message(protocol.topic(unit, "batch"), encode_batch(Batch("1", records, list(lost))))


def marks(store, *messages):
    answers = receiver_of(store).handle(list(messages))
    return [json.loads(answer.payload)["marks"].get(STREAM) for answer in answers]


def altered(**changes):
    columns = json.loads(zlib.decompress(message([record(1)]).payload)) | changes
    return zlib.compress(json.dumps(columns).encode())


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 6))))
def test_a_number_is_new_exactly_once(spans):
    stream, seen = StreamNumbers(1, [], []), set()
    for first, more in spans:
        new = {n for a, b in stream.claim(first, first + more) for n in range(a, b + 1)}
        assert new == set(range(first, first + more + 1)) - seen
        seen |= new
        assert stream.mark == min(set(range(1, 40)) - seen) - 1


def test_the_migrations_make_the_tables_that_the_code_uses(any_store):
    with any_store.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION


def test_a_newer_database_is_refused(any_store, tmp_path):
    with any_store.transaction(write=True) as connection:
        connection.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(HaulcamError, match="newer haulcam"):
        Store.open(tmp_path / "shore")


def test_the_mark_stops_at_a_gap_until_it_is_filled_or_given_up(any_store):
    assert marks(any_store, message([record(2), record(2), record(5)])) == [0]
    assert marks(any_store, message([record(1)]), message([], [Span(STREAM, 3, 4)])) == [2, 5]
    assert marks(any_store, message([record(n) for n in (1, 2, 3)])) == [5]
    assert counts_of(any_store) == {"crab": 4}


def test_what_a_newer_unit_sends_is_kept_whole(any_store):
    sized = CRAB | {"width_mm": 141.5, "note": "a\0b"}
    unread = [{"kind": "pots", "hauled": 40}, CRAB | {"fate": "eaten"}, {"kind": 7}]
    records = [record(number, fields) for number, fields in enumerate([sized, *unread], 1)]
    assert marks(any_store, message(records)) == [4]
    (animal,) = rows_of(any_store, tables.animals)
    assert json.loads(animal.extra) == {"width_mm": 141.5, "note": "a\0b"}
    assert [json.loads(row.body) for row in rows_of(any_store, tables.records)] == unread


def correction(number, revision, species, stream="c" * 16):
    target = {"kind": "correction", "stream": STREAM, "number": 1, "fate": "kept"}
    return record(number, target | {"revision": revision, "species": species}, stream)


def test_corrections_apply_in_any_order_and_only_to_a_units_own(any_store):
    marks(any_store, message([correction(2, 2, "cod")]))
    marks(any_store, message([record(1)]))
    marks(any_store, message([correction(1, 1, "eel")]))
    marks(any_store, message([correction(1, 9, "boot", "d" * 16)], unit="unit-2"))
    assert counts_of(any_store) == {"cod": 1}
    assert rows_of(any_store, tables.animals)[0].seen_species == "crab"


BAD = [
    ("batch", b"\x00\xffjunk", "not zlib"),
    ("batch", message([record(1)]).payload[:-6], "cut short"),
    ("batch", random.Random(0).randbytes(300_000), "larger than"),
    ("batch", zlib.compress(b" " * 50_000_000), "expands to"),
    ("batch", zlib.compress(b'{"id":"1","fields":{"kind":' + b"[" * 100_000), "recursion"),
    ("batch", altered(spans=[[STREAM, 1, 2**31 - 1]]), "more than 5000"),
    ("batch", altered(spans=[[STREAM, 3, 1]]), "ends before"),
    ("batch", altered(contexts=[[2**30, "b", True, "", "", ""]]), "one value for each"),
    ("batch", altered(contexts=[[1, "b", True, "", "\0", ""]]), "matching"),
    ("batch", altered(monotonic_ms=[2**70]), "int"),
    ("offer", b'{"id":"1","streams":["\xff"]}', "utf-8"),
    ("offer", b'{"id":"+/#"}', "matching"),
    ("health", b"[1]", "object"),
    ("status", b"offline", "malformed"),
    ("alert", b"{}", "missing"),
]


def test_bad_messages_are_set_aside_and_block_nothing(any_store, caplog):
    bad = [Message(protocol.topic("unit-2", leaf), payload) for leaf, payload, _ in BAD]
    bad.append(Message(protocol.topic("Bad\x1b[2J", "offer"), b'{"id":"1"}'))
    assert marks(any_store, message([record(1)]), *bad, message([record(2)])) == [1, 2]
    rejects = sorted(rows_of(any_store, tables.rejects))
    for reject, part in zip(rejects, [*(part for *_, part in BAD), "name a unit"], strict=True):
        assert part in reject.reason.lower()
    assert rejects[0].payload == BAD[0][1]
    assert caplog.text.count("Set aside") == len(bad)
    assert "\x1b" not in caplog.text


def test_a_message_that_fails_in_the_transaction_costs_only_itself(any_store):
    shreds = [
        message([], [Span("e" * 16, n, n) for n in range(start, start + 8000, 2)], "unit-2")
        for start in (2, 10_000)
    ]
    answers = marks(any_store, message([record(1)]), *shreds, message([record(2)]))
    assert answers == [1, None, 2]
    assert "pieces" in rows_of(any_store, tables.rejects)[0].reason


def test_there_is_no_receipt_while_the_database_is_down(postgresql, tmp_path):
    with Store.open(tmp_path, postgresql.new_database(), create=True) as store:
        marks(store, message([record(1)]))
        postgresql.stop()
        try:
            with pytest.raises(StoreError):
                marks(store, message([record(2)]))
        finally:
            postgresql.process.start()
        assert marks(store, message([record(3)])) == [1]


def test_receivers_racing_over_the_same_batches_store_each_record_once(any_store, tmp_path):
    messages, expected = [], {}
    for unit in ("unit-1", "unit-2", "unit-3"):
        fish(tmp_path / unit, 300, seed=len(messages))
        with Ledger(tmp_path / unit) as ledger:
            records = [entry.record for entry in ledger.entries()]
            expected |= {haul.id: haul for haul in ledger.summaries("haul")}
        messages += [message(records[n : n + 40], unit=unit) for n in range(0, len(records), 40)]

    def receive(seed):
        mine = random.Random(seed).sample(messages, len(messages))
        for start in range(0, len(mine), 3):
            receipts.extend(receiver_of(any_store).handle(mine[start : start + 3]))

    receipts, threads = [], [threading.Thread(target=receive, args=(n,)) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(receipts) == 3 * len(messages)
    assert sum(counts_of(any_store).values()) == 900
    for row in rows_of(any_store, tables.hauls):
        haul = expected.pop(row.name)
        assert (row.total, row.area, row.started_ms) == (haul.total, haul.area, haul.times()[0])
        assert (row.observed_s, row.blind_s) == pytest.approx((haul.observed_s, haul.blind_s))
    assert not expected


def test_what_the_broker_retained_is_not_taken_for_a_sign_of_life(store):
    health = Message(protocol.topic("unit-1", "health"), b'{"temperature_c":71}', retained=True)
    receiver_of(store).handle([health])
    (unit,) = rows_of(store, tables.units)
    assert (unit.heard_ms, unit.health) == (None, '{"temperature_c":71}')
