"""`haulcam run`."""

import os
import threading
from pathlib import Path

import click

from device.cameras.feed import THREAD_NAME
from device.commands.options import PROFILE_HELP
from device.daemon.service import Service
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PROFILE, data_option
from haulcam.profiles import ProfileName
from haulcam.unit import Unit
from sync.signals import stop_on_signal


@click.command()
@click.option("--source", default="camera", show_default=True,
              help="camera, simulator, /dev/videoN, a video file or a URL.")  # fmt: skip
@data_option
@click.option("--model", help="A bundle or a starter's name. Default: the unit's model.")
@click.option("--profile", type=PROFILE, help=PROFILE_HELP)
def run(source: str, data: Path, model: str | None, profile: ProfileName | None) -> None:
    """Count into a unit's ledger until the source ends or the process is told to stop."""
    unit = Unit.create(data)
    if profile == "net" and not model and bundle.load(unit.model_path()).manifest.profile != "net":
        model = bundle.NET_MODEL
    service = Service(unit, source, model, profile, stop_on_signal())
    try:
        service.run()
    except HaulcamError as error:
        leave_if_camera_hangs(1, f"Error: {error}")
        raise
    leave_if_camera_hangs(0, "The camera does not close.")


def leave_if_camera_hangs(status: int, message: str) -> None:
    """Skip Python's own exit, at which picamera2 would wait for the camera once more."""
    if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
        click.echo(message, err=True)
        os._exit(status)
