"""`haulcam count`."""

import csv
from pathlib import Path
from typing import Any

import click

from device.commands.options import counting_options, model_option
from device.detector import Detector
from device.pipeline import Passage
from device.tally import count_video
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PATH, json_option, print_json
from haulcam.settings import Counting
from haulcam.spreadsheet import as_text

OUTPUT = click.Path(path_type=Path, dir_okay=False)
COLUMNS = ("class", "score", "first_frame", "last_frame", "first_s", "last_s", "fate")


@click.command()
@click.argument("video", type=PATH)
@model_option
@counting_options
@click.option("--csv", "table", type=OUTPUT, help="Write one row for each animal to this file.")
@click.option("--annotate", type=OUTPUT, help="Write the video again, with boxes and the tally.")
@json_option
def count(
    video: Path,
    model: str,
    counting: Counting,
    table: Path | None,
    annotate: Path | None,
    as_json: bool,
) -> None:
    """Count the animals in VIDEO."""
    for output in filter(None, (table, annotate)):
        if output.exists() and video.exists() and output.samefile(video):
            raise HaulcamError(f"{output} is the video itself; choose another name")
        if not output.parent.is_dir():
            raise HaulcamError(f"{output.parent}: no such folder")
    loaded = bundle.load(model)
    tally = count_video(video, Detector.from_bundle(loaded), counting, annotate)
    events = [_describe(animal) for animal in tally.animals]
    if tally.fault:
        click.echo(f"Warning: {tally.fault}; these counts cover what could be read.", err=True)
    if as_json:
        blind = [
            {"first_s": round(one.start_s, 2), "last_s": round(one.end_s, 2), "why": one.blindness}
            for one in tally.blind
        ]
        print_json({
            "counts": tally.counts, "frames": tally.frames,
            "frames_detected": tally.frames_detected, "events": events,
            "uncounted_tracks": tally.uncounted, "blind": blind, "fault": tally.fault,
            "model": loaded.id,
        })  # fmt: skip
    else:
        for name, number in tally.counts.items():
            click.echo(f"{name}: {number}")
        click.echo(f"{tally.frames} frames; the detector ran on {tally.frames_detected}")
        for one in tally.blind:
            click.echo(
                f"Could not see from {one.start_s:.0f} to {one.end_s:.0f} s: {one.blindness}"
            )
    if table:
        with table.open("w", newline="", encoding="utf-8") as file:
            rows = ([as_text(event["class"]), *list(event.values())[1:]] for event in events)
            csv.writer(file).writerows([COLUMNS, *rows])


def _describe(animal: Passage) -> dict[str, Any]:
    times = round(animal.first_s, 2), round(animal.last_s, 2)
    values = (
        animal.species,
        animal.score,
        animal.first_frame,
        animal.last_frame,
        *times,
        animal.fate,
    )
    return dict(zip(COLUMNS, values, strict=True))
