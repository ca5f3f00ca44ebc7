"""Options that the trainer's commands share."""

from pathlib import Path

import click

from haulcam.errors import HaulcamError
from haulcam.options import Decorator


def _class_map(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise HaulcamError("--map takes OLD=NEW")
    return {old.strip(): new.strip() for old, _, new in (pair.partition("=") for pair in pairs)}


map_option: Decorator = click.option(
    "--map",
    "names",
    multiple=True,
    metavar="OLD=NEW",
    callback=_class_map,
    help="Rename or merge a class; with nothing after =, make it background.",
)


def check_output(path: Path | None, what: str, *suffixes: str) -> None:
    """Refuse a file that could not be written before the work, not after it."""
    if path and path.suffix.lower() not in suffixes:
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise HaulcamError(f"{path}: {what}'s name must end in {endings}")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
