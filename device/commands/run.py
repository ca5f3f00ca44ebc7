"""`haulcam run`."""

import logging
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from device.commands.options import PROFILE_HELP
from device.detector import Detector
from device.frame import Frame
from device.pipeline import Pipeline
from device.recorder import Recorder
from device.simulator.scripts import SCENES
from device.video import Video
from haulcam import bundle
from haulcam.options import PROFILE, data_option
from haulcam.profiles import ProfileName
from haulcam.unit import Unit
from sync.ledger import Ledger

log = logging.getLogger(__name__)

SIMULATED_ANIMALS = 12


@click.command()
@click.option("--source", default="camera", show_default=True,
              help="camera, simulator, a video file or a stream's URL.")  # fmt: skip
@data_option
@click.option("--model", help="A bundle or a starter's name. Default: the unit's model.")
@click.option("--profile", type=PROFILE, help=PROFILE_HELP)
def run(source: str, data: Path, model: str | None, profile: ProfileName | None) -> None:
    """Count into a unit's ledger until the source ends or the process is told to stop."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    unit = Unit.create(data)
    settings = unit.read_settings()
    loaded = bundle.load(model or unit.model_path())
    counting = replace(settings.counting, profile=profile or settings.counting.profile)
    pipeline = Pipeline(Detector.from_bundle(loaded), counting)
    with (
        unit.sole_counter(),
        Ledger.open_or_salvage(unit.ledger_path, gaps=settings.hauls) as ledger,
    ):
        recorder = Recorder(unit, ledger, pipeline, loaded.id)
        for frame in _frames(source, pipeline):
            if stop.is_set():
                break
            recorder.step(frame)
        recorder.finish()


def _frames(source: str, pipeline: Pipeline) -> Iterator[Frame]:
    if source == "simulator":
        log.info("The input is simulated.")
        yield from SCENES[pipeline.profile](0, SIMULATED_ANIMALS)
        return
    with Video(source if "://" in source else Path(source), pipeline.max_gap_s) as video:
        yield from video
    if video.fault:
        log.warning("Warning: %s", video.fault)
