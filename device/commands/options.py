"""Options that the commands which run a model share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from haulcam.bundle import DEFAULT_MODEL
from haulcam.options import PATH, PROFILE, Decorator
from haulcam.profiles import ProfileName
from haulcam.settings import Counting, read_settings

PROFILE_HELP = "The kind of scene. Default: that of the settings, or else the model's."

model_option: Decorator = click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A bundle or a starter's name."
)


def counting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that shape counting, and pass them on as one `counting` argument."""

    @click.option("--profile", type=PROFILE, help=PROFILE_HELP)
    @click.option("--settings", type=PATH, help="A settings file, for counting and measuring.")
    @click.option("--no-gate", is_flag=True, help="Run the detector on every frame.")
    @wraps(command)
    def with_counting(
        profile: ProfileName | None, settings: Path | None, no_gate: bool, **others: Any
    ) -> None:
        counting = read_settings(settings).counting if settings else Counting()
        gate = counting.gate and not no_gate
        command(
            counting=replace(counting, profile=profile or counting.profile, gate=gate), **others
        )

    return with_counting
