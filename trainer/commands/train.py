"""`haulcam train`."""

import math
import time
from pathlib import Path

import click

from haulcam.arrays import Size
from haulcam.errors import HaulcamError
from haulcam.options import PATH, PROFILE, parse_size
from haulcam.profiles import ProfileName
from trainer.dataset import unify
from trainer.formats import read_dataset
from trainer.plan import make_plan

OVERHEAD_S = 45
"""Of `--minutes`, what is kept back for loading TensorFlow and converting the model."""


@click.command()
@click.argument("datasets", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=click.Path(path_type=Path, dir_okay=False),
              help="The bundle to write.")  # fmt: skip
@click.option("--arch", type=click.Choice(["default"]), default="default", expose_value=False,
              help="The network.")  # fmt: skip
@click.option("--minutes", type=click.FloatRange(0, 1e5, min_open=True), default=30.0,
              show_default=True, help="Time for the whole run.")  # fmt: skip
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=math.inf,
              help="End sooner, after this many passes over the pictures.")  # fmt: skip
@click.option("--size", type=parse_size, metavar="WxH",
              help="Input size, in multiples of 32. Default: as the pictures.")  # fmt: skip
@click.option("--stride", type=click.Choice([8, 16]),
              help="Pixels between predictions. Default: 8 if many objects are small.")  # fmt: skip
@click.option("--profile", type=PROFILE, default="table", show_default=True,
              help="The profile that the model counts with unless told otherwise.")  # fmt: skip
@click.option("--map", "renames", multiple=True, metavar="OLD=NEW",
              help="Rename a class; with nothing after =, make it background.")  # fmt: skip
@click.option("--credit", "credits", multiple=True, help="A data credit for the manifest.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Seed for random choices.")
def train(
    datasets: tuple[Path, ...],
    out: Path,
    minutes: float,
    epochs: float,
    size: Size | None,
    stride: int | None,
    profile: ProfileName,
    renames: tuple[str, ...],
    credits: tuple[str, ...],
    seed: int,
) -> None:
    """Train on YOLO-form DATASETS and write a checked int8 bundle.

    The first data set is the one to be good at; others add variety. The same command
    resumes a run that was stopped, and more --minutes carry a finished one further.
    """
    started = time.monotonic()
    if size and not all(side % 32 == 0 and 64 <= side <= 1280 for side in size):
        raise HaulcamError("--size must be in multiples of 32, from 64 to 1280")
    if not all("=" in rename for rename in renames):
        raise HaulcamError("--map takes OLD=NEW")
    names = dict(rename.split("=", 1) for rename in renames)
    plan = make_plan(unify([read_dataset(path) for path in datasets], names), size, stride)
    out.parent.mkdir(parents=True, exist_ok=True)
    budget_s = max(minutes * 60 - OVERHEAD_S - (time.monotonic() - started), minutes * 30)

    from device.runtime import silenced_output

    with silenced_output():  # TensorFlow takes seconds to load, and chatters while it does
        from trainer.loop import Budget
        from trainer.recipe import train_bundle

    budget = Budget(budget_s, epochs * len(plan.train))
    bundle = train_bundle(plan, out, budget, profile, list(credits), seed)
    bundle.write(out)
    scores = bundle.manifest.scores
    click.echo(
        f"Wrote {out}: validation mAP50 {scores['validation_mAP50_int8']:.1f} in int8, "
        f"{scores['validation_mAP50_float']:.1f} in float"
    )
