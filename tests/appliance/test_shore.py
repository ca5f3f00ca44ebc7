"""What reaches shore from the appliance: true times, health, enrolments and exports."""

import json
import random

import pytest

from device.cards.making import Contents, make_card
from device.cards.stick import apply_stick
from fleet import intake, tables
from fleet.store import Store
from haulcam import keys as keyring
from haulcam.clock import Stamp
from haulcam.edits import change_settings
from haulcam.records import Alert, Animal, ClockFix
from sync.batch import Batch
from sync.delivery import Delivery
from sync.enrolment import Enrolment
from sync.ledger import Ledger
from sync.notices import Author
from tests.appliance import units
from tests.appliance.units import counter, health
from tests.fleet.servers import HOST, free_port, haulcam_process, wait_for
from tests.fleet.shores import Listener, counts_of, deliver, rows_of

TRUE_MS = 1_900_000_000_000


@pytest.mark.parametrize("seed", range(4))
def test_a_clock_fix_dates_its_boot_in_any_order_of_arrival(unit, any_store, seed):
    now = [Stamp("earlier", 1000, 5000, False)]
    with Ledger(unit.ledger_path, lambda: now[0]) as ledger:
        ledger.append(Animal("crab", 0.9))
        for minute in (1, 2, 60):  # two hauls
            now[0] = Stamp("b", minute * 60_000, 7000 + minute * 60_000, False)
            ledger.append(Animal("lobster", 0.9), Alert("hot", "Hot."))
        now[0] = Stamp("b", 61 * 60_000, TRUE_MS + 61 * 60_000, True)
        ledger.append(ClockFix())
        expected = [(5000, 5000, False), (TRUE_MS + 60_000, TRUE_MS + 120_000, True),
                    (TRUE_MS + 3_600_000, TRUE_MS + 3_600_000, True)]  # fmt: skip
        assert [haul.times() for haul in ledger.summaries("haul")] == expected
        records = [entry.record for entry in ledger.entries()]
    if seed:
        random.Random(seed).shuffle(records)
    for start in range(0, len(records), seed + 1):
        batch = Batch("x", records[start : start + seed + 1], [])
        intake.commit(any_store, [Delivery(unit.id, batch)])
    true = [(TRUE_MS + minute * 60_000, True) for minute in (1, 2, 60)]
    for table, others in ((tables.animals, [(5000, False)]), (tables.alerts, [])):
        assert sorted((r.time_ms, r.trusted) for r in rows_of(any_store, table)) == others + true
    hauls = rows_of(any_store, tables.hauls)
    assert sorted((row.started_ms, row.ended_ms, row.trusted) for row in hauls) == expected


def test_health_reaches_the_broker_when_it_changes(unit, video, broker, tmp_path):
    units.set_sensor(unit, "class/thermal/thermal_zone0/temp", 80_000)
    arguments = ("sync", "--data", unit.folder, "--broker", broker)
    with Listener(broker) as listener, haulcam_process(tmp_path / "sync.log", *arguments):
        assert listener.await_json("health")[0]["faults"][0]["code"] == "not-counting"
        with counter(unit, camera={"video": video}):
            wait_for(lambda: health(unit).counting)
            told = wait_for(lambda: [m for m in listener.heard("health") if b'"hot"' in m.payload])
    assert json.loads(told[0].payload).items() >= {"temperature_c": 80, "processor": "cpu"}.items()


def test_an_enrolment_travels_sealed_and_applies_once(haulcam, unit, keys, tmp_path):
    shore, stick, url = tmp_path / "shore", tmp_path / "stick", f"mqtts://{HOST}:{free_port()}"
    haulcam.ok("fleet", "enrol", unit.id, "--data", shore, "--broker", url)
    options = ("--key", keys / "owner.key", "--unit", keyring.address_of(unit).write(tmp_path))
    pem = shore / "enrolments" / unit.id / "enrolment.pem"
    haulcam.ok("card", stick, *options, "--enrolment", pem)
    assert not any(b"PRIVATE" in path.read_bytes() for path in stick.rglob("*.*"))
    assert [line.kind for line in apply_stick(unit, stick)] == ["applied"]
    assert Enrolment.find(unit.folder).broker == url
    assert not list(stick.rglob("*.sealed"))
    assert [line.kind for line in apply_stick(unit, stick)] == ["unchanged"]


def test_an_export_adds_only_what_mqtt_has_not(haulcam, unit, keys, tmp_path):
    shore, stick, key = tmp_path / "shore", tmp_path / "stick", keys / "owner.key"
    change_settings(unit, {"vessel": "Puffin"})
    with Ledger(unit.ledger_path) as ledger, Store.open(shore, create=True) as store:
        ledger.locate((52.4123, -4.0877))
        ledger.append(*[Animal("crab", 0.9)] * 700)
        deliver(ledger, store, Author(unit.id, "Puffin"))
        ledger.append(*[Animal("lobster", 0.9)] * 600)
    address = str(keyring.address_of(unit).write(tmp_path))
    make_card(stick, key, Contents(export=True, units=(address,)))
    assert "1300 records" in apply_stick(unit, stick)[0].text
    (export,) = stick.rglob("*.export")
    whole = export.read_bytes()
    assert not any(word in whole for word in (b"crab", b"Puffin", b"33E5"))
    assert apply_stick(unit, stick)[0].kind == "unchanged" and export.read_bytes() == whole

    keyring.make_owner_keys(tmp_path / "other")
    wrong = tmp_path / "other/owner.key"
    assert "another owner" in haulcam.refusal(
        "fleet", "import", stick, "--key", wrong, "--data", shore
    )
    export.write_bytes(whole[:-40])
    assert "cut short" in haulcam.refusal("fleet", "import", stick, "--key", key, "--data", shore)
    export.write_bytes(whole)
    for folder in (shore, tmp_path / "no signal"):
        haulcam.ok("fleet", "import", stick, "--key", key, "--data", folder)
        with Store.open(folder) as store, Ledger(unit.ledger_path) as ledger:
            assert counts_of(store) == {"crab": 700, "lobster": 600}
            assert [row.vessel for row in rows_of(store, tables.units)] == ["Puffin"]
            assert {row.area for row in rows_of(store, tables.animals)} == {"33E5"}
            deliver(ledger, store, Author(unit.id, "Puffin"))
            assert counts_of(store) == {"crab": 700, "lobster": 600}
