"""Tuning the trawl profile on true tracks, spoiled with simulated misses and false boxes.

Each figure of the profile is varied in turn, and the changes that help are kept.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.clips import Clip, read_clips, score
from benchmarks.tracking import ours
from device.tuning import PROFILES, Profile
from haulcam.arrays import Floats
from haulcam.detections import Detections

CHOICES = {
    "motion": {
        "box_noise": (0.12, 0.18, 0.25), "agility": (3, 5, 8), "entry_speed": (2, 3, 5),
        "max_spread": (0.35, 0.5, 0.7), "coast_s": (0.3, 0.5),
    },
    "life": {
        "probation_s": (0.15, 0.3, 0.5), "min_hits": (2, 3),
        "proof_s": (0.1, 0.13, 0.17, 0.22, 0.3),
        "edge_discount": (0.3, 0.45, 0.6, 1),
        "min_peak": (0.4, 0.5, 0.6, 0.7), "patience_s": (0.5, 0.8, 1.2),
        "exit_s": (0.3, 0.6, 1.0), "rejoin_s": (0.8, 1.5, 2.5),
        "rejoin_reach": (0.3, 0.6, 1.0, 1.5, 2.5), "part_overlap": (0.6, 0.8, 0.95),
    },
}  # fmt: skip


def spoil(clip: Clip, others: list[Clip], rng: Generator) -> Clip:
    """Boxes as a detector of random quality might give them.

    The false tracks are about as many and as confident as is needed for stock trackers to
    overcount as they are reported to.
    """
    rows = []
    skill = rng.uniform(0.78, 0.92)
    for number in np.unique(clip.truth[:, 1]):
        track = clip.truth[clip.truth[:, 1] == number]
        seen = _detect(track, rng.normal(skill, 0.08), rng)
        twins = seen[rng.random(len(seen)) < 0.03] * (1, 1, 1, 0.6, 0.8, 0.6)  # parts of it
        rows += [seen, twins]
    for _ in range(rng.poisson(min(clip.length, 150) / 100)):  # another species, mistaken briefly
        donor = others[rng.integers(len(others))].truth
        donor = donor[donor[:, 1] == rng.choice(donor[:, 1])]
        piece = donor[rng.integers(len(donor)) :][: int(rng.lognormal(1.8, 0.9)) + 1].copy()
        piece[:, 0] += rng.integers(1, clip.length + 1) - piece[0, 0]
        rows.append(_detect(piece[piece[:, 0] <= clip.length], skill * rng.uniform(0.7, 1), rng))
    table = np.vstack(rows)
    table[:, 3:5] += table[:, 1:3]
    frames = {int(f): table[table[:, 0] == f] for f in np.unique(table[:, 0])}
    return replace(clip, detections={f: Detections(r[:, 1:5], r[:, 5:]) for f, r in frames.items()})


def _detect(track: Floats, mean_score: float, rng: Generator) -> Floats:
    """Rows of frame, left, top, width, height and score, with jitter, fading and occlusions."""
    n = len(track)
    drift = np.convolve(rng.normal(0, 0.05, n + 6), np.ones(7), "valid")
    fade = np.minimum(1, 0.5 + 0.15 * np.minimum(np.arange(n), np.arange(n)[::-1]))
    scores = np.clip((mean_score + drift) * fade + rng.normal(0, 0.05, n), 0, 0.95)
    for _ in range(rng.poisson(n / 60)):
        scores[rng.integers(n) :][: int(rng.exponential(10)) + 1] *= rng.choice([0, 0, 0.4])
    boxes = track[:, 2:6] + rng.normal(0, 0.05, (n, 4)) * np.tile(track[:, 4:6], 2)
    return np.c_[track[:, 0], boxes, scores][(scores > 0.1) & (rng.random(n) > 0.05)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of MOT sequences with gt/")
    clips = read_clips(parser.parse_args().clips)
    rng = np.random.default_rng(0)
    spoiled = [
        spoil(clip, clips, rng).thinned(step) for step in (1, 1, 1, 1, 2, 4) for clip in clips
    ]

    def cost(profile: Profile) -> float:
        scores = score(spoiled, partial(ours, profile=profile), hota=False)
        return scores["miscount"] / len(spoiled) + 1 - scores["F"]

    best = PROFILES["trawl"]
    least = cost(best)
    for group, choices in CHOICES.items():
        for name, values in choices.items():
            for value in set(values) - {getattr(getattr(best, group), name)}:
                trial = replace(best, **{group: replace(getattr(best, group), **{name: value})})
                if (found := cost(trial)) < least - 0.004:
                    best, least = trial, found
                print(f"{name} = {value}: {found:.3f}; best {least:.3f}", flush=True)
    print(best.motion, best.life, sep="\n")


if __name__ == "__main__":
    main()
