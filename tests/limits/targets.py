"""The parsers that are fuzzed. Each is set up in a folder, and gives a function to try it once."""

import io
import json
import random
import warnings
import zipfile

import msgspec
import numpy as np

from device.cards import card as card_files
from device.cards.making import Contents, check_zones, make_card, read_changes
from device.cards.stick import apply_stick
from device.cards.wifi import Network
from device.detector import Detector
from device.frame import RgbFrame
from device.mot import format_rows, read_detections, track_detections
from device.selftest import check_model
from device.tuning import PROFILES
from haulcam import bundle, keys
from haulcam.edits import edited
from haulcam.errors import HaulcamError
from haulcam.settings import read_settings
from haulcam.toml import read_text
from haulcam.unit import FIRST_SETTINGS, Unit
from tests.limits.labels import labels
from tests.limits.mangling import mangle_bytes, mangle_text, mangle_values
from tests.limits.messages import messages
from trainer.count_scores import score_counts
from trainer.truth import read_truth

SETTINGS = b"""format = 1
vessel = "Morning Star"
coral = false
counting.profile = "table"
counting.kept = [[0, 0], [0.4, 0], [0.4, 1]]
counting.ignore = [[[0.9, 0.9], [1, 0.9], [1, 1], [0.9, 1]]]
position = {gpsd = ""}
[camera]
source = "usb"
fps = 15
white_balance = [1.5, 2]
[sync]
daily_bytes = 50000
[[alerts]]
species = "cod"
more_than = 5
per = "haul"
[[landing]]
species = "crab"
measurement = "width"
min_mm = 140
"""


def bundles(folder):
    """A bundle that loads can be self-tested and run. Its weights are LiteRT's to parse."""
    starter, path = bundle.load("crustaceans"), folder / "a.haulcam"
    manifest = json.loads(msgspec.json.encode(starter.manifest))
    manifest["tiling"] = {"zooms": [1], "largest_px": 100}
    frame = RgbFrame(np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))

    def zipped(text, files, method=zipfile.ZIP_STORED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
            for name, content in {bundle.MANIFEST: text, **files}.items():
                archive.writestr(zipfile.ZipInfo(name), content, method)
        return buffer.getvalue()

    small = bundle.Bundle.pack(starter.manifest, {bundle.DETECTOR: b"weights" * 50})
    packed = zipped(msgspec.json.encode(small.manifest), small.files, zipfile.ZIP_DEFLATED)

    def attempt(rng):
        if rng.random() < 0.6:
            path.write_bytes(mangle_bytes(packed, rng))
            assert bundle.load(path) == small
            return
        text = json.dumps(mangle_values(manifest, rng)).encode()
        path.write_bytes(
            zipped(mangle_text(text, rng) if rng.random() < 0.2 else text, starter.files)
        )
        check_model(loaded := bundle.load(path))
        assert np.isfinite(Detector.from_bundle(loaded).detect(frame, 0.01).xyxy).all()

    return attempt


def cards(folder):
    """Whatever is on a card, signed or not, the unit answers and keeps settings that work."""
    keys.make_owner_keys(folder)
    unit, key = Unit.create(folder / "unit"), keys.read_owner_key(folder / keys.OWNER_KEY)
    keys.trust(unit, key.public_key())
    (folder / "changes.toml").write_bytes(SETTINGS)
    contents = Contents(
        settings=read_changes(folder / "changes.toml"),
        wifi=Network(b"Harbour"),
        units=(str(keys.address_of(unit).write(folder)),),
    )
    stick = folder / "haulcam"
    orders = json.loads(msgspec.json.encode(make_card(stick, folder / keys.OWNER_KEY, contents, 1)))
    files = {path: path.read_bytes() for path in sorted(stick.iterdir())}

    def attempt(rng):
        (unit.folder / "updates.json").unlink(missing_ok=True)
        (unit.folder / "wifi.json").unlink(missing_ok=True)
        unit.settings_path.write_text(FIRST_SETTINGS)
        for path, content in files.items():
            path.write_bytes(content)
        if signed := rng.random() < 0.6:
            (stick / card_files.CARD).write_bytes(card_files.sign(mangle_values(orders, rng), key))
        else:
            path = rng.choice(list(files))
            path.write_bytes(rng.choice([mangle_bytes, mangle_text])(files[path], rng))
        try:
            kinds = {line.kind for line in apply_stick(unit, stick)}
            check_zones(settings := unit.read_settings())
        except HaulcamError as error:
            raise AssertionError from error
        if "applied" not in kinds:
            assert unit.settings_path.read_text() == FIRST_SETTINGS
        elif not signed:
            assert settings.vessel == "Morning Star"

    return attempt


def settings(folder):
    """As a unit's own file, which can then be edited; and as the changes that a card brings."""
    path = folder / "settings.toml"

    def attempt(rng):
        path.write_bytes(mangle_text(SETTINGS, rng))
        if rng.random() < 0.5:
            edited(SETTINGS.decode(), read_changes(path))
        else:
            check_zones(read_settings(path))
            edited(read_text(path), {"vessel": "Gull", "counting": {"gate": False}})

    return attempt


def tracks(folder):
    """MOT detections, through the tracker."""
    path = folder / "det.txt"
    rows = "".join(
        f"{frame},-1,{x + 9 * frame},{x},40,30.5,0.9,-1,-1,-1\n"
        for frame in range(1, 13)
        for x in (100, 130)
    )

    def attempt(rng):
        path.write_bytes(mangle_text(rows.encode(), rng))
        profile = PROFILES[rng.choice(sorted(PROFILES))]
        text = format_rows(track_detections(read_detections(path), 15, (640, 360), profile, 0.4))
        assert "n" not in text  # nan or inf

    return attempt


def truth(folder):
    """A video's truth, through the scoring of counts."""
    path, classes = folder / "truth.csv", ["crab", "lobster"]

    def attempt(rng):
        path.write_bytes(
            mangle_text(b"class,first_frame,last_frame\ncrab,1,9\nlobster,5,20\n", rng)
        )
        visits = read_truth(path, classes)
        assert not any(score.error for score in score_counts(visits, visits, classes).values())

    return attempt


TARGETS = {one.__name__: one for one in (messages, bundles, cards, labels, settings, tracks, truth)}


def try_once(attempt, seed):
    """Whether the input was taken. Anything but that or a refusal of one line raises."""
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            attempt(random.Random(seed))
    except HaulcamError as error:
        assert "\n" not in str(error), str(error)
        return False
    return True
