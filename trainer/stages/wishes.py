"""The options of `haulcam train` that concern second stages."""

from collections.abc import Callable
from typing import Any

import click
from msgspec import Struct

NONE = "none"


class Wishes(Struct, frozen=True, kw_only=True):
    """Each is decided from the labels where it is empty."""

    detector: str | None = None
    only: list[str] = []
    points: list[str] = []
    measurements: dict[str, list[str]] = {}
    attribute: str | None = None
    species: list[str] = []

    @classmethod
    def take(cls, choices: dict[str, Any]) -> "Wishes":
        """Remove these options from a command's."""
        return cls(**{field: choices.pop(field) for field in cls.__struct_fields__})


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(0 < len(name) <= 64 for name in names):
        raise click.BadParameter("each name needs 1 to 64 characters, with commas between them")
    return names


def _listed(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [name for text in texts for name in _names(text)]


def _paths(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for text in texts:
        name, points = text.partition("=")[::2]
        if "," in name or "," not in points:
            raise click.BadParameter("it takes NAME=POINT,POINT, with two points or more")
        if name.strip() in paths:
            raise click.BadParameter(f"{name.strip()} is given twice")
        paths[_names(name)[0]] = _names(points)
    return paths


# fmt: off
_OPTIONS = (
    click.option("--detector", metavar="MODEL",
                 help="Keep this model, and only add or retrain second stages."),
    click.option("--stage", "only", multiple=True, metavar="NAME", callback=_listed,
                 help="Train only this stage: points, outline, an attribute, or none. "
                 "Default: all that are labelled."),
    click.option("--points", multiple=True, metavar="A,B,...", callback=_listed,
                 help="Name the keypoints, in the labels' order."),
    click.option("--measure", "measurements", multiple=True, metavar="NAME=A,B", callback=_paths,
                 help="A length through keypoints. Default: `length`, between the farthest two."),
    click.option("--attribute", metavar="NAME",
                 help="What pictures are sorted into folders by. Default: sex, if it is."),
    click.option("--species", multiple=True, metavar="CLASS", callback=_listed,
                 help="The class that sorted pictures show. Default: as the detector finds."),
)
# fmt: on


def stage_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
