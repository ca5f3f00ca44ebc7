"""`haulcam simulate`."""

import csv
from pathlib import Path

import click
import numpy as np

from device.labels import LabelWriter
from device.simulator.annotations import Annotations
from device.simulator.scene import Scene
from device.simulator.scripts import SCENES
from device.video_writer import VideoWriter
from haulcam.errors import HaulcamError
from haulcam.options import PATH
from haulcam.progress import progress_bar

PICTURE_SEEDS = 2**32
"""Training pictures come from seeds beyond any video's, so a video is always unseen."""


@click.command()
@click.argument("kind", type=click.Choice(list(SCENES)))
@click.option("--out", required=True, type=PATH, help="The video, or with --pictures a folder.")
@click.option("--animals", type=click.IntRange(0, 2000), default=12, show_default=True)
@click.option("--pictures", type=click.IntRange(1), help="Write this many labelled pictures.")
@click.option("--seed", type=click.IntRange(0, PICTURE_SEEDS - 1), default=0, show_default=True)
@click.option("--anatomy", is_flag=True, help="Label outlines, keypoints and sex, in COCO form.")
def simulate(
    kind: str, out: Path, animals: int, pictures: int | None, seed: int, anatomy: bool
) -> None:
    """Draw a video with its truth file beside it, or a YOLO-form data set."""
    if anatomy and not (kind == "table" and pictures):
        raise HaulcamError("--anatomy is for `table` with --pictures")
    if pictures:
        _write_pictures(kind, out, pictures, np.random.default_rng(seed), anatomy)
        click.echo(f"Wrote {pictures} simulated pictures to {out}")
    else:
        truth = out.with_suffix(".truth.csv")
        _write_video(SCENES[kind](seed, animals), out, truth)
        click.echo(f"Wrote {out} and {truth}: {animals} simulated animals")


def _write_video(scene: Scene, out: Path, truth: Path) -> None:
    with (
        VideoWriter(out, scene.size, scene.fps) as video,
        progress_bar(out.name, len(scene)) as bar,
    ):
        for frame in scene:
            video.write(frame.pixels, frame.time_s)
            bar(frame.index)
    with truth.open("w", newline="", encoding="utf-8") as file:
        rows = [(one.species, one.first_frame, one.last_frame) for one in scene.truth]
        csv.writer(file).writerows([("class", "first_frame", "last_frame"), *rows])


def _write_pictures(
    kind: str, out: Path, pictures: int, rng: np.random.Generator, anatomy: bool
) -> None:
    writer, annotations = None, Annotations()
    for number in range(pictures):
        scene = SCENES[kind](PICTURE_SEEDS + int(rng.integers(2**32)), 3)
        writer = writer or LabelWriter(out, None if anatomy else scene.classes)
        passage = scene.truth[rng.integers(3)]
        index = int(rng.integers(passage.first_frame, passage.last_frame + 1))
        name, (rgb, boxes, anatomies) = f"{kind}-{number:05d}", scene.draw_in_detail(index)
        writer.write(name, rgb, None if anatomy else boxes)
        annotations.add(f"images/{name}.jpg", rgb, boxes, anatomies)
    if anatomy:
        annotations.write(out / "annotations.json", scene.classes)
