"""`haulcam train`."""

import math
import time
from pathlib import Path
from typing import Any

import click

from device.runtime import silenced_output
from haulcam import bundle
from haulcam.bundle import Bundle
from haulcam.errors import HaulcamError
from haulcam.options import PROFILE
from trainer.commands import options
from trainer.design import ARCHS, Request
from trainer.stages import curriculum
from trainer.stages.wishes import Wishes, stage_options

CONVERSION_S = 20
"""Of `--minutes`, what is kept back for converting and checking the model."""


def _located(model: str) -> str:
    """A model's name, in a form that a checkpoint can find again from any folder."""
    path = bundle.locate(model)
    return model if path.parent == bundle.STARTERS.resolve() and model == path.stem else str(path)


@click.command()
@options.datasets_argument
@options.out_option
@click.option("--arch", type=click.Choice(ARCHS, case_sensitive=False), default="default",
              show_default=True, help="The network.")  # fmt: skip
@click.option("--minutes", type=click.FloatRange(0, 1e5, min_open=True), default=30.0,
              show_default=True, help="Time for the whole run.")  # fmt: skip
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=math.inf,
              help="End sooner, after this many passes over the pictures.")  # fmt: skip
@options.size_option
@click.option("--crop", type=options.input_size, metavar="WxH",
              help="Train on windows of the input. Default: where objects are small.")  # fmt: skip
@click.option("--stride", type=click.Choice([8, 16]),
              help="Pixels between predictions. Default: 8 if many objects are small.")  # fmt: skip
@click.option("--anchors", type=click.Choice(["k-means", "stock"], case_sensitive=False),
              help="YOLO's anchors. Default: k-means.")  # fmt: skip
@click.option("--edge-tpu", is_flag=True,
              help="Give YOLO or SSD only activations that a Coral runs.")  # fmt: skip
@click.option("--recursive", is_flag=True, help="Add a recursive feature pyramid.")
@click.option("--deformable", is_flag=True, help="Add filters that choose their own reach.")
@click.option("--start", type=_located, metavar="MODEL",
              help="Carry on from this model's network and weights.")  # fmt: skip
@click.option("--teacher", type=_located, metavar="MODEL",
              help="Also learn from this model's features.")  # fmt: skip
@options.without_option
@click.option("--profile", type=PROFILE,
              help="What the model counts with. Default: table, or as --start.")  # fmt: skip
@options.map_option
@stage_options
@click.option("--credit", "credits", multiple=True, help="A data credit for the manifest.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Seed for random choices.")
@click.option("--precision", type=click.Choice(["float32", "float16", "bfloat16"]),
              help="Default: float16 on a GPU, else float32.")  # fmt: skip
@click.option("--batch", type=click.IntRange(2, 4096),
              help="Pictures a step on each device. Default: 32 on a GPU, else 16.")  # fmt: skip
@click.option("--feeders", type=click.IntRange(1, 256),
              help="Processes that make pictures. Default: suits the machine.")  # fmt: skip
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
    Labelled keypoints, outlines and attributes each train a second stage as well.
    """
    started = time.monotonic()
    request = _request(choices)
    subject, courses = curriculum.prepare(request, out.stem)
    folder = out.with_suffix(".checkpoints")
    folder.mkdir(parents=True, exist_ok=True)

    with silenced_output():  # TensorFlow takes seconds to load, and chatters while it does
        from trainer.cluster import Cluster
        from trainer.loop import Budget
        from trainer.recipe import FloatDetector, pack_detector, train_detector
        from trainer.stages.recipe import train_stages, with_stages

    cluster = Cluster.find(precision, batch, feeders)

    def left_of(seconds: float, kept_s: float) -> float:
        return max(seconds - kept_s - (time.monotonic() - started), seconds / 2)

    if isinstance(subject, Bundle):
        model, stages_s = subject, left_of(minutes * 60, 0)
    else:
        stages_s = minutes * 60 * curriculum.share_of_time(courses)
        detector = FloatDetector(subject, out.stem)
        budget = Budget(left_of(minutes * 60 - stages_s, CONVERSION_S), epochs * len(subject.train))
        train_detector(subject, detector, folder, budget, cluster)
        model = curriculum.with_stages_of(request.start, pack_detector(subject, detector))
    saved = train_stages(courses, folder, Budget(stages_s, epochs), cluster, request.seed)
    options.write_bundle(with_stages(model, saved), out)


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
    if not choices["profile"]:
        choices["profile"] = bundle.load(start).manifest.profile if start else "table"
    stages = Wishes.take(choices)
    return Request(renames=choices.pop("names"), stages=stages, **choices)
