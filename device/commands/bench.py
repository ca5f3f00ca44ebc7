"""`haulcam bench`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import asdict, replace

from device.bench import MOST_LOAD, Bench, Result
from device.cameras.feed import CameraError
from device.commands.options import PROFILE_HELP
from device.commands.run import leave_if_camera_hangs
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PATH, PROFILE, json_option, print_json
from haulcam.profiles import ProfileName
from haulcam.progress import progress_bar
from haulcam.settings import Settings
from haulcam.unit import Unit


@click.command()
@click.option("--data", type=PATH, metavar="DIR",
              help="The unit's folder. Without it, the default settings hold.")  # fmt: skip
@click.option("--source", type=click.Choice(["camera", "simulator"]), default="camera",
              show_default=True)  # fmt: skip
@click.option("--model", help="A bundle or a starter's name. Default: the unit's model.")
@click.option("--profile", type=PROFILE, help=PROFILE_HELP)
@click.option("--seconds", type=click.IntRange(1, 3600), default=20, show_default=True,
              help="A sealed box needs 20 minutes to show how hot it gets.")  # fmt: skip
@json_option
def bench(
    data: Path | None,
    source: str,
    model: str | None,
    profile: ProfileName | None,
    seconds: int,
    as_json: bool,
) -> None:
    """Work this machine as in the busiest hauling. Fails unless it keeps up with its camera.

    Nothing is added to the unit's records. Stop the counter first, since it holds the camera.
    """
    unit = Unit.open(data) if data else None
    settings = unit.read_settings() if unit else Settings()
    counting = replace(settings.counting, profile=profile or settings.counting.profile)
    settings = replace(settings, counting=counting)
    loaded = bundle.load(model or bundle.locate(settings.model, data or Path()))
    with ExitStack() as stack:
        if unit:
            stack.enter_context(unit.sole_counter())
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=data))
        show = stack.enter_context(progress_bar("Measuring", seconds))
        try:
            result = Bench(loaded, settings, Path(scratch)).run(seconds, source != "camera", show)
        except CameraError as error:
            stack.close()
            message = f"{error}; to measure all but the camera, add --source simulator"
            leave_if_camera_hangs(1, f"Error: {message}")
            raise HaulcamError(message) from error
    if as_json:
        print_json({"keeps_up": result.keeps_up, "advice": list(result.advice()), **asdict(result)})
    else:
        _tell(result)
    leave_if_camera_hangs(int(not result.keeps_up), "The camera does not close.")
    raise SystemExit(int(not result.keeps_up))


def _tell(result: Result) -> None:
    drawn = "simulated, " if result.simulated_camera else ""
    cold_c, warm_c = result.temperatures_c
    rows = {
        "Camera": f"{drawn}{result.size[0]}x{result.size[1]} at {result.camera_fps:g} frames a "
        f"second, of {result.wanted_fps:g} asked for",
        "Model": f"{result.model}, as a {result.profile}",
        "Runs on": f"the {'CPU' if result.processor == 'cpu' else 'Coral'}, because "
        f"{result.processor_reason}",
        "Detecting": f"{result.detector_ms:g} ms a frame, "
        f"{result.detections_a_second:g} times a second",
        "Measuring": result.measuring_ms is not None and f"{result.measuring_ms:g} ms an animal",
        "Saving": f"{result.saving_ms:g} ms an animal",
        "Load": f"busy {result.load:.0%} of the time, of {MOST_LOAD:.0%} allowed; "
        f"{result.dropped_frames} of {result.frames} frames dropped",
        "In all": f"{result.cpu_cores:.0%} of one core, and {result.peak_mb} MB",
        "Heat": cold_c is not None and warm_c is not None and f"from {cold_c:g} to {warm_c:g} °C",
    }
    for name, text in rows.items():
        if text:
            click.echo(f"{name:11}{text}")
    camera = "a simulated camera" if result.simulated_camera else "its camera"
    verdict = f"It {'keeps' if result.keeps_up else 'does not keep'} up with {camera}."
    click.secho(verdict, fg="green" if result.keeps_up else "red")
    for line in result.advice():
        click.echo(line)
