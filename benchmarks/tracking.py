"""Tracking accuracy on MOT clips, beside the `trackers` package at its defaults."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import supervision as sv
from trackers import ByteTrackTracker, OCSORTTracker, SORTTracker

from benchmarks.clips import Clip, read_clips, score
from device.commands.track import MIN_SCORE
from device.mot import track_detections
from device.tuning import PROFILES, Profile
from haulcam.arrays import Floats
from haulcam.detections import Detections

PEERS = {"SORT": SORTTracker, "ByteTrack": ByteTrackTracker, "OC-SORT": OCSORTTracker}


def ours(clip: Clip, profile: Profile = PROFILES["trawl"], min_score: float = MIN_SCORE) -> Floats:
    rows = track_detections(clip.detections, clip.fps, clip.size, profile, min_score)
    return np.reshape(rows, (-1, 7))


def for_peer(found: Detections) -> sv.Detections:
    return sv.Detections(found.xyxy, confidence=found.score, class_id=found.class_id)


def peer(kind: type, clip: Clip) -> Floats:
    tracker = kind(frame_rate=clip.fps)
    rows = []
    for frame in range(1, clip.length + 1):
        out = tracker.update(for_peer(clip.detections.get(frame, Detections.empty(1))))
        for (x1, y1, x2, y2), number in zip(
            out.xyxy, out.tracker_id if len(out) else [], strict=True
        ):
            if number >= 0:
                rows.append((frame, number, x1, y1, x2 - x1, y2 - y1))
    return np.reshape(rows, (-1, 6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of MOT sequences with gt/ and det/")
    clips = read_clips(parser.parse_args().clips)
    trackers = {"haulcam": ours} | {name: partial(peer, kind) for name, kind in PEERS.items()}
    for step in (1, 2, 4):
        thinned = [clip.thinned(step) for clip in clips]
        for name, track in trackers.items():
            print(f"{thinned[0].fps:4g} fps  {name:10}", score(thinned, track))


if __name__ == "__main__":
    main()
