"""Compiling a bundle's detector for the Coral, with Google's `edgetpu_compiler`."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from haulcam.bundle import DETECTOR, EDGE_TPU, Bundle
from haulcam.errors import HaulcamError
from quantize.operations import unmapped_operations

COMPILER = "edgetpu_compiler"
MIN_MAPPED = 0.9
"""The share of operations that must run on the Edge TPU. The rest would heat the CPU."""
TIMEOUT_S = 600
ROW = re.compile(r"^([A-Z][A-Z0-9_]+) +(\d+) +(\S.*?)\s*$", re.MULTILINE)
"""A line of the compiler's table: operation, count and status."""


def with_twin(bundle: Bundle) -> Bundle:
    """The bundle with a compiled twin of its detector; `HaulcamError` says why there is none."""
    if unmapped := unmapped_operations(bundle.files[DETECTOR]):
        raise HaulcamError(
            f"the Edge TPU does not map {', '.join(unmapped)}; train with --edge-tpu"
        )
    if not shutil.which(COMPILER):
        raise HaulcamError(f"{COMPILER} is not installed; where it is, run haulcam quantize MODEL")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, DETECTOR).write_bytes(bundle.files[DETECTOR])
        try:
            run = subprocess.run(
                [COMPILER, "-s", DETECTOR], cwd=folder, capture_output=True, text=True,
                errors="replace", timeout=TIMEOUT_S, check=False,
            )  # fmt: skip
        except subprocess.TimeoutExpired as error:
            raise HaulcamError(f"{COMPILER} did not finish in {TIMEOUT_S} s") from error
        twin = Path(folder, EDGE_TPU)
        if run.returncode or not twin.exists():
            said = " ".join((run.stderr.strip() or run.stdout).split())[-200:]
            raise HaulcamError(f"{COMPILER} failed: {said}")
        check_mapping(run.stdout)
        return Bundle.pack(bundle.manifest, bundle.files | {EDGE_TPU: twin.read_bytes()})


def check_mapping(report: str) -> None:
    """The compiler reports success however little it maps, so its table has to be read."""
    rows = [(name, int(count), status) for name, count, status in ROW.findall(report)]
    left = [row for row in rows if row[2] != "Mapped to Edge TPU"]
    total, on_cpu = sum(row[1] for row in rows), sum(row[1] for row in left)
    if not total:
        raise HaulcamError(f"{COMPILER} did not say which operations it mapped")
    if total - on_cpu < MIN_MAPPED * total:
        names = ", ".join(dict.fromkeys(row[0] for row in left))
        raise HaulcamError(f"{on_cpu} of {total} operations would stay on the CPU ({names})")
