"""`haulcam deck` and `haulcam corrections`."""

from pathlib import Path

import click

from device.deck.lessons import lesson_files
from device.deck.service import serve_deck
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PATH, data_option
from haulcam.unit import Unit
from sync.signals import stop_on_signal


@click.command()
@data_option
@click.option("--port", type=click.IntRange(0, 65535),
              help="[default: 8000, or any if that is taken]")  # fmt: skip
@click.option("--hotspot", default="", metavar="INTERFACE",
              help="Also serve on the unit's own Wi-Fi, and ask to visit harbours.")  # fmt: skip
def deck(data: Path, port: int | None, hotspot: str) -> None:
    """Serve the fisher's page: by default, to this machine only."""
    serve_deck(Unit.open(data), port, hotspot, stop_on_signal())


@click.command()
@data_option
@click.option("--out", required=True, type=PATH, help="A new folder.")
def corrections(data: Path, out: Path) -> None:
    """Write the corrected animals' pictures as a data set for `haulcam train`."""
    unit = Unit.open(data)
    if out.exists() and any(out.iterdir()):
        raise HaulcamError(f"{out} is not empty; choose a new folder")
    pictures = 0
    for name, content in lesson_files(unit, bundle.load(unit.model_path()).manifest.classes):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
        pictures += name.startswith("images/")
    click.echo(f"Wrote {pictures} labelled pictures to {out}")
