"""Compiling for the Coral, with a stand-in that prints and writes what Google's compiler does."""

import os
import sys

import pytest

from haulcam import bundle

COMPILER = """#!{python}
import pathlib, sys
model = pathlib.Path(sys.argv[-1])
model.with_name(model.stem + "_edgetpu.tflite").write_bytes(b"twin")
print("Edge TPU Compiler version 16.0.384591198\\n\\nModel compiled successfully in 412 ms.\\n")
if "-s" in sys.argv:
    print("Operator                       Count      Status\\n")
    for row in {rows!r}:
        print("%-30s %-10d %s" % row)
sys.exit({status})
"""
MAPPED = "Mapped to Edge TPU"


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    def install(rows, status=0):
        path = tmp_path / "edgetpu_compiler"
        path.write_text(COMPILER.format(python=sys.executable, rows=rows, status=status))
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


def test_a_twin_joins_the_bundle_and_changes_nothing_else(haulcam, compiler, tmp_path):
    compiler([("CONV_2D", 52, MAPPED), ("ADD", 12, MAPPED), ("LOGISTIC", 1, "Not mapped")])
    haulcam.ok("quantize", "crustaceans", "--out", tmp_path / "coral.haulcam")
    before, after = bundle.load("crustaceans"), bundle.load(tmp_path / "coral.haulcam")
    assert after.files == before.files | {bundle.EDGE_TPU: b"twin"}
    assert after.id == before.id


@pytest.mark.parametrize(
    ("rows", "status", "cause"),
    [
        (
            [
                ("CONV_2D", 13, MAPPED),
                ("RESIZE_BILINEAR", 1, "Operation is otherwise supported, but not mapped"),
                ("CONV_2D", 243, "More than one subgraph is not supported"),
            ],
            0,
            "244 of 257 operations would stay on the CPU (RESIZE_BILINEAR, CONV_2D)",
        ),
        ([], 0, "did not say"),
        ([("CONV_2D", 52, MAPPED)], 1, "failed"),
    ],
)
def test_a_poor_twin_is_refused(haulcam, compiler, tmp_path, rows, status, cause):
    compiler(rows, status)
    assert cause in haulcam.refusal("quantize", "crustaceans", "--out", tmp_path / "coral.haulcam")
    assert not (tmp_path / "coral.haulcam").exists()


def test_a_missing_compiler_is_named(haulcam, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in haulcam.refusal("quantize", "fish", "--out", tmp_path / "a.haulcam")
