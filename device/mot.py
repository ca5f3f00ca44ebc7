"""The MOT text format: detections in, tracks out."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from math import isfinite
from pathlib import Path

import numpy as np

from device.track import Track
from device.tracker import Tracker
from device.tuning import Profile
from haulcam.arrays import Size
from haulcam.detections import Detections
from haulcam.errors import HaulcamError
from haulcam.files import MB, read_within

MAX_FILLED_S = 1.0
MAX_BYTES, MAX_BOXES = 256 * MB, 2000

Row = tuple[int, int, float, float, float, float, float]
"""Frame, track, left, top, width, height and score."""


def read_detections(path: Path) -> dict[int, Detections]:
    """The boxes of each frame that has any. Rows may come in any order, below a header."""
    frames: dict[int, list[list[float]]] = {}
    content = io.BytesIO(read_within(path, MAX_BYTES, "a MOT file"))
    for number, line in enumerate(io.TextIOWrapper(content, "utf-8-sig", "replace"), 1):
        separator = ";" if ";" in line else "\t" if "\t" in line.strip() else ","
        text = line if separator == "," else line.replace(",", ".")  # decimal commas
        fields = text.replace(separator, " ").replace('"', "").split(maxsplit=7)
        if not fields or fields[0].startswith("#"):
            continue
        if not frames and re.match(r"frame", fields[0], re.IGNORECASE):
            continue
        try:
            frame, row = _parse(fields)
        except ValueError as error:
            raise HaulcamError(f"{path}, line {number}: {error}") from error
        frames.setdefault(frame, []).append(row)
        if len(frames[frame]) > MAX_BOXES:
            raise HaulcamError(f"{path}, line {number}: more than {MAX_BOXES} boxes in one frame")
    arrays = {frame: np.array(rows) for frame, rows in frames.items()}
    return {frame: Detections(rows[:, :4], rows[:, 4:]) for frame, rows in arrays.items()}


def _parse(fields: list[str]) -> tuple[int, list[float]]:
    try:
        frame, _, left, top, width, height, score = values = [*map(float, fields[:7]), 1.0][:7]
    except ValueError:
        raise ValueError("expected numbers: frame, id, left, top, width, height, score") from None
    if not all(isfinite(value) and abs(value) < 1e9 for value in values):
        raise ValueError("a value is not a usable number")
    if frame < 0 or frame % 1 or width < 0 or height < 0:
        raise ValueError("the frame must be a whole number, and no size may be negative")
    if score != -1 and not 0 <= score <= 1:
        raise ValueError(f"the score {score:g} is not between 0 and 1")
    return int(frame), [left, top, left + width, top + height, abs(score)]  # -1 means unscored


def track_detections(
    frames: dict[int, Detections], fps: float, size: Size, profile: Profile, min_score: float
) -> list[Row]:
    """Rows of every confirmed track, in order of frame, with tracks numbered from 1."""
    tracker = Tracker(profile, size, min_score, keep_paths=True)
    nothing = Detections.empty(1)
    tracks: list[Track] = []
    frame = 1
    for due in sorted(frames):
        while frame < due and (frame == 1 or tracker.tracks or tracker.waiting):
            tracks += tracker.update(nothing, frame, frame / fps)
            frame += 1
        tracks += tracker.update(frames[due], due, due / fps)
        frame = due + 1
    tracks = sorted(tracks + tracker.finish(), key=lambda track: track.number)
    return sorted(row for n, track in enumerate(tracks, 1) for row in _rows(n, track, fps))


def _rows(number: int, track: Track, fps: float) -> Iterator[Row]:
    """A track's boxes, with short gaps filled along a straight line."""
    path = [
        (frame, (seen.x - seen.width / 2, seen.y - seen.height / 2, *seen[2:5]))
        for frame, seen in track.path or []
    ]
    for (start, before), (end, after) in pairwise([*path, (path[-1][0] + 1, path[-1][1])]):
        for frame in range(start, end if end - start <= MAX_FILLED_S * fps else start + 1):
            share = (frame - start) / (end - start)
            left, top, width, height, score = (
                a + (b - a) * share for a, b in zip(before, after, strict=True)
            )
            yield frame, number, left, top, width, height, score


def format_rows(rows: list[Row]) -> str:
    return "".join("%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1\n" % row for row in rows)  # noqa: UP031
