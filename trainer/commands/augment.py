"""`haulcam augment`."""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from haulcam.arrays import Size
from haulcam.options import PATH, PROFILE
from haulcam.profiles import ProfileName
from trainer import augmentations
from trainer.commands import options
from trainer.compose import composer_for
from trainer.design import Request
from trainer.plan import make_plan
from trainer.reports.tile import Tile, colour_of

COLUMNS, ROWS = 5, 6
GAP_PX = 4


@click.command()
@options.datasets_argument
@click.option("--out", required=True, type=PATH, help="The sheet to write, as PNG or JPEG.")
@click.option("--only", multiple=True, type=options.AUGMENTATION,
              help="Show this augmentation alone, on every picture.")  # fmt: skip
@options.without_option
@options.size_option
@options.map_option
@click.option("--profile", type=PROFILE, default="table", help="As for `haulcam train`.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Another sheet.")
def augment(
    datasets: tuple[str, ...],
    out: Path,
    only: tuple[str, ...],
    without: frozenset[str],
    size: Size | None,
    names: dict[str, str],
    profile: ProfileName,
    seed: int,
) -> None:
    """Draw a sheet of pictures and boxes as training on DATASETS would see them."""
    options.check_output(out, "a sheet", ".png", ".jpg", ".jpeg")
    shown = augmentations.expand(only)
    if shown:
        without |= augmentations.expand(["all"]) - shown
    plan = make_plan(
        Request(datasets=list(datasets), renames=names, size=size, without=without, profile=profile)
    )
    composer = composer_for(plan, np.random.default_rng(seed), always=shown)
    width, height = plan.crop[0] + GAP_PX, plan.crop[1] + GAP_PX
    sheet = Image.new("RGB", (COLUMNS * width - GAP_PX, ROWS * height - GAP_PX), "white")
    for row, column in np.ndindex(ROWS, COLUMNS):
        picture = composer.compose()
        tile = Tile(picture.rgb, plan.crop)
        for box, class_id in zip(picture.xyxy / (plan.crop * 2), picture.class_id, strict=True):
            tile.box(box, colour_of(class_id))
            tile.name(box, plan.design.classes[class_id], colour_of(class_id))
        sheet.paste(tile.image, (column * width, row * height))
    sheet.save(out)
    click.echo(f"Wrote {out}")
