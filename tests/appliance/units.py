"""A unit on the bench: its folder, its stand-in hardware, and its running counter."""

import json
import os
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from haulcam import bundle
from haulcam import keys as keyring
from haulcam.edits import change_settings
from haulcam.live import read_live
from haulcam.records import Alert
from haulcam.unit import Unit
from sync.ledger import Ledger
from tests.fleet.servers import Process

STAND_INS = Path(__file__).with_name("standins")
ALL_THREE = {"crab": 2, "lobster": 1}


def new_unit(folder, owner_pub=None):
    unit = Unit.create(folder)
    (folder / "run").mkdir()
    camera = {"source": "pi", "width": 704, "height": 396}
    change_settings(unit, {"position": {"gpsd": ""}, "camera": camera})
    if owner_pub:
        keyring.trust(unit, keyring.read_owner_pub(owner_pub))
    return unit


@pytest.fixture
def keys(tmp_path):
    keyring.make_owner_keys(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def unit(tmp_path, keys):
    return new_unit(tmp_path / "unit", keys / "owner.pub")


def environment(unit, camera=None, **variables):
    """Stand-ins for the camera and the board. `camera` is the stand-in's script."""
    script = unit.folder.with_name("camera.json")
    if camera:
        script.write_text(json.dumps(camera, default=str))
    return os.environ | {
        "PYTHONPATH": f"{STAND_INS / 'camera'}:{STAND_INS / 'model'}",
        "STAND_IN_CAMERA": str(script),
        "HAULCAM_SYSFS": str(unit.folder.with_name("sys")),
        **{name: str(value) for name, value in variables.items()},
    }


def counter(unit, source="camera", camera=None, **variables):
    command = [sys.executable, "-m", "haulcam", "run", "--source", source, "--data", unit.folder]
    log = unit.folder.with_name("run.log")
    return Process(command, log, env=environment(unit, camera, **variables))


def run_to_end(unit, source="camera", camera=None, **variables):
    """The counter's exit status."""
    with counter(unit, source, camera, **variables) as process:
        return process.child.wait(300)


def set_sensor(unit, name, value):
    path = unit.folder.with_name("sys") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{value}\n")


def health(unit):
    return read_live(unit).health


def faults(unit):
    return {fault.code for fault in health(unit).faults}


def counts(unit):
    with Ledger(unit.ledger_path) as ledger:
        return ledger.counts()


def records(unit, kind):
    with Ledger(unit.ledger_path) as ledger:
        return [entry.record for entry in ledger.entries() if isinstance(entry.record.body, kind)]


def alerts(unit):
    return [record.body.code for record in records(unit, Alert)]


def variant(folder, name, files=None, **fields):
    """The starter under another name. The stand-in runtime acts on a few names."""
    starter = bundle.load("crustaceans")
    detector = {bundle.DETECTOR: starter.files[bundle.DETECTOR] + f":{name}".encode()}
    manifest = replace(starter.manifest, name=name, **fields)
    path = folder / f"{name}.haulcam"
    bundle.Bundle.pack(manifest, starter.files | detector | (files or {})).write(path)
    return path


def active_model(unit):
    return bundle.load(unit.model_path()).manifest.name
