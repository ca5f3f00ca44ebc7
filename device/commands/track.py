"""`haulcam track`."""

from pathlib import Path

import click

from device.mot import format_rows, read_detections, track_detections
from device.tuning import PROFILES
from haulcam.arrays import Size
from haulcam.options import PATH, SCORE, parse_size
from haulcam.profiles import ProfileName

MIN_SCORE = 0.4


@click.command()
@click.argument("detections", type=PATH)
@click.option("--fps", required=True, type=click.FloatRange(0.1, 10_000), help="Frames a second.")
@click.option("--size", required=True, type=parse_size, metavar="WxH", help="The picture's size.")
@click.option("--profile", type=click.Choice(list(PROFILES), case_sensitive=False),
              default="trawl", show_default=True)  # fmt: skip
@click.option("--min-score", type=SCORE, default=MIN_SCORE, show_default=True,
              help="The lowest score that starts a track.")  # fmt: skip
def track(detections: Path, fps: float, size: Size, profile: ProfileName, min_score: float) -> None:
    """Print MOT rows of every track in DETECTIONS that is judged a real object."""
    rows = track_detections(read_detections(detections), fps, size, PROFILES[profile], min_score)
    click.echo(format_rows(rows), nl=False)
