"""Options and output that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from haulcam.profiles import PROFILE_NAMES

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

PATH = click.Path(path_type=Path)
SCORE = click.FloatRange(0, 1)
PROFILE = click.Choice(PROFILE_NAMES, case_sensitive=False)

json_option: Decorator = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
data_option: Decorator = click.option(
    "--data",
    required=True,
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="The folder that holds the records and settings.",
)


def parse_size(text: str) -> tuple[int, int]:
    """A click type for `WIDTHxHEIGHT`."""
    match = re.fullmatch(r"\s*([1-9]\d*)\s*[xX\u00d7]\s*([1-9]\d*)\s*", text)
    if not match:
        raise ValueError(f"{text!r} is not a size such as 1280x720")
    return int(match[1]), int(match[2])


def print_json(value: Any) -> None:
    """Write one line of JSON to standard output."""
    click.echo(msgspec.json.encode(value))
