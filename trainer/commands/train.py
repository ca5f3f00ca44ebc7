"""`haulcam train`."""

import math
import time
from pathlib import Path
from typing import Any

import click

from device.runtime import silenced_output
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PROFILE
from trainer.commands import options
from trainer.design import ARCHS, Request
from trainer.plan import make_plan

CONVERSION_S = 20
"""Of `--minutes`, what is kept back for converting and checking the model."""


def _located(model: str) -> str:
    """A model's name, in a form that a checkpoint can find again from any folder."""
    path = bundle.locate(model)
    return model if path.parent == bundle.STARTERS.resolve() and model == path.stem else str(path)


# fmt: off
@click.command()
@options.datasets_argument
@options.out_option
@click.option("--arch", type=click.Choice(ARCHS, case_sensitive=False), default="default",
              show_default=True, help="The network.")
@click.option("--minutes", type=click.FloatRange(0, 1e5, min_open=True), default=30.0,
              show_default=True, help="Time for the whole run.")
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=math.inf,
              help="End sooner, after this many passes over the pictures.")
@options.size_option
@click.option("--crop", type=options.input_size, metavar="WxH",
              help="Train on windows of the input. Default: where objects are small.")
@click.option("--stride", type=click.Choice([8, 16]),
              help="Pixels between predictions. Default: 8 if many objects are small.")
@click.option("--anchors", type=click.Choice(["k-means", "stock"], case_sensitive=False),
              help="YOLO's anchors. Default: k-means.")
@click.option("--edge-tpu", is_flag=True,
              help="Give YOLO or SSD only activations that a Coral runs.")
@click.option("--recursive", is_flag=True, help="Add a recursive feature pyramid.")
@click.option("--deformable", is_flag=True, help="Add filters that choose their own reach.")
@click.option("--start", type=_located, metavar="MODEL",
              help="Carry on from this model's network and weights.")
@click.option("--teacher", type=_located, metavar="MODEL",
              help="Also learn from this model's features.")
@options.without_option
@click.option("--profile", type=PROFILE,
              help="The profile that the model counts with. Default: table, or as --start.")
@options.map_option
@click.option("--credit", "credits", multiple=True, help="A data credit for the manifest.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Seed for random choices.")
@click.option("--precision", type=click.Choice(["float32", "float16", "bfloat16"]),
              help="Default: float16 on a GPU, else float32.")
@click.option("--batch", type=click.IntRange(2, 4096),
              help="Pictures a step on each device. Default: 32 on a GPU, else 16.")
@click.option("--feeders", type=click.IntRange(1, 256),
              help="Processes that make pictures. Default: suits the machine.")
# fmt: on
def train(
    out: Path,
    minutes: float,
    epochs: float,
    precision: str | None,
    batch: int | None,
    feeders: int | None,
    **choices: Any,
) -> None:
    """Train on DATASETS and write a checked int8 bundle.

    The first data set is the one to be good at; others add variety. The same command
    resumes a run that was stopped, and more --minutes carry a finished one further.
    """
    started = time.monotonic()
    plan = make_plan(_request(choices))
    folder = out.with_suffix(".checkpoints")
    folder.mkdir(parents=True, exist_ok=True)

    with silenced_output():  # TensorFlow takes seconds to load, and chatters while it does
        from trainer.cluster import Cluster
        from trainer.loop import Budget
        from trainer.recipe import FloatDetector, pack_detector, train_detector

    cluster = Cluster.find(precision, batch, feeders)
    detector = FloatDetector(plan, out.stem)
    budget_s = max(minutes * 60 - CONVERSION_S - (time.monotonic() - started), minutes * 30)
    train_detector(plan, detector, folder, Budget(budget_s, epochs * len(plan.train)), cluster)
    options.write_bundle(pack_detector(plan, detector), out)


def _request(choices: dict[str, Any]) -> Request:
    """Refuse an option that would have no effect."""
    arch, start = choices["arch"], choices["start"]
    if choices["anchors"] and not arch.startswith("yolo"):
        raise HaulcamError("--anchors is for --arch yolov4-tiny and yolov3-tiny")
    for name in ("stride", "recursive", "deformable", "start"):
        if choices[name] and arch != "default":
            raise HaulcamError(f"--{name} is for the default network, not {arch}")
        if choices[name] and start and name != "start":
            raise HaulcamError(f"--start keeps the model's own network, so --{name} cannot apply")
    profile = choices["profile"] or (bundle.load(start).manifest.profile if start else "table")
    return Request(renames=choices.pop("names"), **choices | {"profile": profile})
