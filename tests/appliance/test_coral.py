"""The Coral, through LiteRT's real delegate loader and a stand-in for its library."""

import shutil
import signal
import subprocess

import pytest

from haulcam import bundle
from haulcam.edits import change_settings
from tests.appliance import units
from tests.appliance.units import ALL_THREE, counter, counts, faults, health, run_to_end
from tests.fleet.servers import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edgetpu")
    source, target = units.STAND_INS / "edgetpu.c", folder / "libedgetpu.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", "-pthread", source, "-o", target], check=True)
    return folder


def plug_in(unit, twin=True):
    units.set_sensor(unit, "bus/usb/devices/2-1/idVendor", "1a6e")
    units.set_sensor(unit, "bus/usb/devices/2-1/idProduct", "089a")
    files = {bundle.EDGE_TPU: bundle.load("crustaceans").files[bundle.DETECTOR]} if twin else {}
    change_settings(unit, {"model": str(units.variant(unit.folder, "twin", files))})


@pytest.mark.parametrize(
    ("twin", "mode", "processor", "reason", "fault"),
    [
        (True, "", "coral", "passed", set()),
        (False, "", "cpu", "not compiled", set()),
        (True, "absent", "cpu", "does not answer", {"coral"}),
        (True, "no library", "cpu", "not installed", {"coral"}),
    ],
)
def test_health_says_which_processor_and_why(
    unit, video, library, twin, mode, processor, reason, fault
):
    plug_in(unit, twin)
    path = "" if mode == "no library" else library
    with counter(unit, camera={"video": video}, LD_LIBRARY_PATH=path, STAND_IN_CORAL=mode) as run:
        wait_for(lambda: health(unit).counting)
        assert (health(unit).processor, faults(unit)) == (processor, fault)
        assert reason in health(unit).processor_reason
    assert "Traceback" not in run.log.read_text()


def test_after_repeated_aborts_the_cpu_counts_and_shore_is_told(unit, video, library):
    """Field fault: a failed USB transfer aborts the process."""
    plug_in(unit)
    statuses = [
        run_to_end(unit, video, LD_LIBRARY_PATH=library, STAND_IN_CORAL="abort") for _ in range(4)
    ]
    assert statuses == [-signal.SIGABRT] * 3 + [0]
    assert counts(unit) == ALL_THREE
    assert units.alerts(unit) == ["coral"]
