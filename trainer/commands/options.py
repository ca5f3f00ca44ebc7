"""Options that the trainer's commands share."""

from pathlib import Path

import click

from haulcam.arrays import Size
from haulcam.bundle import Bundle
from haulcam.errors import HaulcamError
from haulcam.options import Decorator, parse_size
from haulcam.stages import stage_name
from trainer import augmentations


def input_size(text: str) -> Size:
    """A click type for a network's input: `WxH`, or one number for a square."""
    size = parse_size(f"{text}x{text}" if text.strip().isdecimal() else text)
    if not all(side % 32 == 0 and 64 <= side <= 1280 for side in size):
        raise ValueError("width and height must be multiples of 32, from 64 to 1280")
    return size


def _class_map(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise HaulcamError("--map takes OLD=NEW")
    return {old.strip(): new.strip() for old, _, new in (pair.partition("=") for pair in pairs)}


AUGMENTATION = click.Choice(augmentations.NAMES, case_sensitive=False)

datasets_argument: Decorator = click.argument(
    "datasets", nargs=-1, required=True, type=click.Path(resolve_path=True)
)
out_option: Decorator = click.option(
    "--out", required=True, type=click.Path(path_type=Path, dir_okay=False),
    help="The bundle to write.",
)  # fmt: skip
size_option: Decorator = click.option(
    "--size", type=input_size, metavar="WxH",
    help="Input size, in multiples of 32. Default: suits the pictures and objects.",
)  # fmt: skip
map_option: Decorator = click.option(
    "--map", "names", multiple=True, metavar="OLD=NEW", callback=_class_map,
    help="Rename or merge a class; with nothing after =, make it background.",
)  # fmt: skip
without_option: Decorator = click.option(
    "--without", multiple=True, type=AUGMENTATION,
    callback=lambda _, __, names: augmentations.expand(names),
    help="Switch an augmentation off; `paper` is the trawl paper's six.",
)  # fmt: skip


def check_output(path: Path | None, what: str, *suffixes: str) -> None:
    """Refuse a file that could not be written before the work, not after it."""
    if path and path.suffix.lower() not in suffixes:
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise HaulcamError(f"{path}: {what}'s name must end in {endings}")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)


def write_bundle(bundle: Bundle, out: Path) -> None:
    bundle.write(out)
    scores = bundle.manifest.scores
    click.echo(
        f"Wrote {out}: validation mAP50 {scores['validation_mAP50_int8']:.1f} in int8, "
        f"{scores['validation_mAP50_float']:.1f} in float"
    )
    for stage in bundle.manifest.stages:
        own = ", ".join(f"{key.replace('_', ' ')} {n:.1f}" for key, n in stage.scores.items())
        click.echo(f"  {stage_name(stage)}, for {', '.join(stage.classes)}: {own}")
