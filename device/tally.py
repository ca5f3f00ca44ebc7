"""Counting a whole video, with no ledger."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from device.drawing import annotate
from device.frame import Frame
from device.measuring.measurer import Measurer
from device.nets.survey import Survey
from device.pipeline import Event, Finder, Passage, Pipeline
from device.video import Video
from device.video_writer import VideoWriter
from device.visibility import Stretch
from haulcam.progress import progress_bar
from haulcam.settings import Counting


@dataclass
class Tally:
    """What a stream of events adds up to."""

    counts: dict[str, int]
    animals: list[Passage] = field(default_factory=list)
    uncounted: int = 0
    """Confirmed tracks that the counting rule turned down."""
    blind: list[Stretch] = field(default_factory=list)
    frames: int = 0
    frames_detected: int = 0
    fault: str | None = None

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Stretch):
                self.blind += [event] if event.blindness else []
            elif event.counted:
                self.animals.append(event)
                self.counts[event.species] += 1
            else:
                self.uncounted += 1


def count_video(
    path: Path,
    detector: Finder,
    counting: Counting,
    annotated: Path | None = None,
    measurer: Measurer | None = None,
) -> Tally:
    """Count as far as the video can be read, optionally writing it again with boxes drawn."""
    pipeline = Pipeline(detector, counting, measurer)
    tally = Tally(dict.fromkeys(detector.manifest.classes, 0))
    video = play(path, pipeline, lambda one: tally.add(pipeline.step(one)), tally.counts, annotated)
    tally.add(pipeline.finish())
    tally.animals.sort(key=lambda animal: animal.first_frame)
    tally.frames, tally.frames_detected = video.frames, pipeline.frames_detected
    tally.fault = video.fault
    return tally


def play(
    path: Path,
    pipeline: Pipeline | Survey,
    step: Callable[[Frame], None],
    counts: Mapping[str, int],
    annotated: Path | None,
) -> Video:
    """Give `step` each frame that `pipeline` needs. The video is returned closed."""
    manifest = pipeline.detector.manifest
    classes = manifest.classes
    in_detail = annotated or manifest.stages or manifest.tiling or pipeline.profile == "net"
    finest_px = inf if in_detail else max(manifest.input.width, manifest.input.height)
    with ExitStack() as stack:
        video = stack.enter_context(Video(path, 0 if annotated else pipeline.max_gap_s, finest_px))
        show = stack.enter_context(progress_bar(path.name, video.expected_frames))
        writer = None
        for frame in video:
            step(frame)
            show(frame.index)
            if annotated:
                writer = writer or stack.enter_context(
                    VideoWriter(annotated, frame.size, video.fps)
                )
                drawn = annotate(frame.rgb(frame.size), pipeline.tracks, classes, counts)
                writer.write(drawn, frame.time_s)
    return video


def describe_blindness(blind: Iterable[Stretch]) -> list[dict[str, object]]:
    return [
        {"first_s": round(one.start_s, 2), "last_s": round(one.end_s, 2), "why": one.blindness}
        for one in blind
    ]


def tell_blindness(blind: Iterable[Stretch]) -> list[str]:
    return [f"Could not see from {b.start_s:.0f} to {b.end_s:.0f} s: {b.blindness}" for b in blind]
