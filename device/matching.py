"""Deciding which box belongs to which track."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import log, sqrt

import lap
import numpy as np

from device.track import Sighting, Track

GATE = 11.0
"""The largest squared Mahalanobis distance: 99.6% of true boxes lie within it."""
CLASS_GATE = 0.85
CLASS_WEIGHT = 4.0
SIZE_WEIGHT = 2.0

Pair = tuple[float, int, int]
"""A cost, a track's index and a sighting's index."""


def match(
    tracks: Sequence[Track], sightings: Sequence[Sighting], gate: float = GATE
) -> tuple[list[tuple[Track, Sighting]], list[Sighting]]:
    """Pairs of least total cost, and the sightings left over. `sightings` are sorted by x.

    This is the matching cascade: tracks that were missed fewer times choose first.
    """
    xs = [seen.x for seen in sightings]
    levels: dict[int, list[Pair]] = {}
    for row, track in enumerate(tracks):
        reach = sqrt(gate * track.spread)
        pairs = levels.setdefault(track.misses, [])
        for column in range(bisect_left(xs, track.x - reach), bisect_right(xs, track.x + reach)):
            seen = sightings[column]
            if abs(seen.y - track.y) < reach and (cost := _cost(track, seen, gate)) is not None:
                pairs.append((cost, row, column))
    taken: dict[int, int] = {}
    for misses in sorted(levels):
        taken.update(_assign([pair for pair in levels[misses] if pair[2] not in taken]))
    matches = [(tracks[row], sightings[column]) for column, row in taken.items()]
    return matches, [seen for column, seen in enumerate(sightings) if column not in taken]


def _cost(track: Track, seen: Sighting, gate: float) -> float | None:
    offset = (seen.x - track.x) ** 2 + (seen.y - track.y) ** 2
    mahalanobis = offset / track.spread
    if mahalanobis > gate:
        return None
    class_cost = track.class_cost(seen.class_id)
    # An animal that is turned over can look like another kind, but it stays where it is.
    if class_cost > CLASS_GATE and track.confirmed and offset > (0.35 * track.length) ** 2:
        return None
    # The logarithm makes this a likelihood: neither a vague track nor a doubtful box wins.
    return (
        mahalanobis
        + 2 * log(track.spread / seen.score)
        + CLASS_WEIGHT * class_cost
        + SIZE_WEIGHT * min(seen.size_change(track.last), seen.size_change(track.outline))
    )


def _assign(pairs: list[Pair]) -> dict[int, int]:
    """The optimal assignment, as a track's index for each sighting's."""
    chosen = {column: row for _, row, column in pairs}
    if len(set(chosen.values())) == len(pairs):  # nothing is contested
        return chosen
    costs, rows, columns = zip(*pairs, strict=True)
    least = min(costs)
    matrix = np.full((max(rows) + 1, max(columns) + 1), 1e6)
    matrix[rows, columns] = np.subtract(costs, least)
    limit = max(costs) - least + 1
    _, _, owners = lap.lapjv(matrix, extend_cost=True, cost_limit=limit)
    return {column: row for column, row in enumerate(owners.tolist()) if row >= 0}
