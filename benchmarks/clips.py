"""MOT clips with true tracks, and a tracker's scores on them."""

import configparser
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from trackers.eval.hota import aggregate_hota_metrics, compute_hota_metrics

from device.mot import read_detections
from haulcam.arrays import Floats, Size
from haulcam.detections import Detections, iou
from trainer.count_scores import CountScore, matched_visits
from trainer.truth import Visit


@dataclass(frozen=True)
class Clip:
    fps: float
    size: Size
    length: int
    truth: Floats
    """Rows of frame, id, left, top, width and height."""
    detections: dict[int, Detections]

    def thinned(self, step: int) -> "Clip":
        """The clip as a camera with 1/step of the frame rate would have filmed it."""
        truth = self.truth[(self.truth[:, 0] - 1) % step == 0].copy()
        truth[:, 0] = (truth[:, 0] - 1) // step + 1
        kept = {(f - 1) // step + 1: d for f, d in self.detections.items() if (f - 1) % step == 0}
        return Clip(self.fps / step, self.size, (self.length - 1) // step + 1, truth, kept)


def read_clips(folder: Path) -> list[Clip]:
    clips = []
    for info in sorted(folder.glob("*/seqinfo.ini")):
        parser = configparser.ConfigParser()
        parser.read(info)
        about = parser["Sequence"]
        truth = np.loadtxt(info.parent / "gt/gt.txt", delimiter=",", ndmin=2)[:, :6]
        boxes = info.parent / "det/det.txt"
        size = int(about["imWidth"]), int(about["imHeight"])
        detections = read_detections(boxes) if boxes.exists() else {}
        clips.append(
            Clip(float(about["frameRate"]), size, int(about["seqLength"]), truth, detections)
        )
    return clips


def score(
    clips: Sequence[Clip], track: Callable[[Clip], Floats], hota: bool = True
) -> dict[str, float]:
    """Miscount summed over clips, and pooled F and HOTA. `track` gives rows like the truth's."""
    miscount = true = counted = matched = 0
    parts = []
    for clip in clips:
        rows = track(clip)
        truth, found = _visits(clip.truth), _visits(rows)
        miscount += abs(len(found) - len(truth))
        true, counted = true + len(truth), counted + len(found)
        matched += matched_visits(truth, found)
        if hota:
            frames = np.union1d(clip.truth[:, 0], rows[:, 0])
            a, b = ([table[table[:, 0] == f] for f in frames] for table in (clip.truth, rows))
            overlaps = [iou(_corners(x), _corners(y)) for x, y in zip(a, b, strict=True)]
            ids = ([x[:, 1].astype(int) for x in side] for side in (a, b))
            parts.append(compute_hota_metrics(*ids, overlaps))
    scores = {"tracks": counted, "miscount": miscount, "F": CountScore.of(true, counted, matched).f}
    return scores | (
        {"HOTA": round(100 * aggregate_hota_metrics(parts)["HOTA"], 1)} if hota else {}
    )


def _visits(rows: Floats) -> list[Visit]:
    spans = (rows[rows[:, 1] == number, 0] for number in np.unique(rows[:, 1]))
    return [Visit("", int(frames.min()), int(frames.max())) for frames in spans]


def _corners(rows: Floats) -> Floats:
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
