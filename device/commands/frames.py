"""`haulcam frames`."""

from collections.abc import Iterator
from pathlib import Path

import click

from device.detector import Detector
from device.frame import Frame
from device.labels import LabelWriter
from device.selection import select_frames
from device.video import Video
from haulcam import bundle
from haulcam.options import PATH
from haulcam.progress import progress_bar


@click.command()
@click.argument("path", metavar="VIDEO", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder.")
@click.option("--model", help="Also write this model's boxes, as labels to correct.")
@click.option("--every", "every_s", type=click.FloatRange(0), default=0.5, show_default=True,
              metavar="SECONDS", help="Keep at most one frame in this time.")  # fmt: skip
def frames(path: Path, out: Path, model: str | None, every_s: float) -> None:
    """Pull distinct, sharp frames from VIDEO, in one folder for each event."""
    detector = Detector.from_bundle(bundle.load(model)) if model else None
    written = event = 0
    with Video(path) as video, progress_bar(path.name, video.expected_frames) as show:

        def shown() -> Iterator[Frame]:
            for frame in video:
                show(frame.index)
                yield frame

        writer = LabelWriter(out, detector.manifest.classes if detector else None)
        for event, frame in select_frames(shown(), every_s):
            name = f"event-{event:04d}/{path.stem}-{frame.index:06d}"
            writer.write(name, frame.rgb(frame.size), detector.detect(frame) if detector else None)
            written += 1
    if video.fault:
        click.echo(f"Warning: {video.fault}", err=True)
    note = "; the boxes are model-labelled, so check them" if detector else ""
    click.echo(f"Wrote {written} frames of {event} events to {out}{note}")
