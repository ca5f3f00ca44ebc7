import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from haulcam import bundle
from haulcam.errors import HaulcamError

STARTER = bundle.load("crustaceans")
CONTENT = bundle.locate("crustaceans").read_bytes()


def rewritten(path, **changes):
    """The starter, with members replaced or, by None, left out."""
    with (
        zipfile.ZipFile(bundle.locate("crustaceans")) as source,
        zipfile.ZipFile(path, "w") as copy,
    ):
        for name in source.namelist():
            if (data := changes.get(name.partition(".")[0], source.read(name))) is not None:
                copy.writestr(name, data)
    return path


@pytest.mark.parametrize("path", sorted(bundle.STARTERS.glob("*.haulcam")), ids=lambda p: p.stem)
def test_starters_are_small_and_credited(haulcam, path):
    shown = haulcam.json("model", "show", path.stem)
    assert shown["path"] == str(path)
    assert any(credit.startswith("Pictures") for credit in shown["credits"])
    assert path.stat().st_size < 2 * 2**20


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"manifest": json.dumps({"format": 99})}, "newer"),
        ({"manifest": "{"}, "damaged"),
        ({"manifest": json.dumps({"format": 1})}, "damaged"),
        ({"manifest": json.dumps({"format": 1, "decoding": {"kind": "a\nb"}})}, "a\\nb"),
        ({"manifest": None}, "no manifest.json"),
        ({"detector": None}, "no detector.tflite"),
        ({"detector": b"other weights"}, "checksum"),
    ],
)
def test_a_bad_bundle_is_refused(haulcam, tmp_path, changes, complaint):
    assert complaint in haulcam.refusal("model", "show", rewritten(tmp_path / "a.zip", **changes))


def test_an_unknown_model_names_the_starters(haulcam):
    assert "crustaceans" in haulcam.refusal("model", "show", "crabs")


@pytest.mark.parametrize(
    ("manifest", "detector", "complaint"),
    [
        (STARTER.manifest, b"not a model", "does not load"),
        (replace(STARTER.manifest, classes=["crab"]), STARTER.files[bundle.DETECTOR], "not match"),
    ],
    ids=["no model", "other classes"],
)
def test_a_model_that_cannot_run_is_refused(haulcam, tmp_path, manifest, detector, complaint):
    bundle.Bundle.pack(manifest, {bundle.DETECTOR: detector}).write(tmp_path / "a.haulcam")
    assert complaint in haulcam.refusal("count", "a.mp4", "--model", tmp_path / "a.haulcam")


@given(st.integers(-400, 900) | st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(tmp_path_factory, place, flip):
    damaged = bytearray(CONTENT)
    damaged[place] ^= flip
    path = tmp_path_factory.getbasetemp() / "flipped.haulcam"
    path.write_bytes(damaged)
    try:
        loaded = bundle.load(path)
    except HaulcamError:
        return
    assert loaded == STARTER
