"""From several frames' readings of one animal to its sizes, or to the reason for having none."""

from collections.abc import Callable, Sequence
from statistics import median

from device.calibration.plane import Plane
from device.readings import Reading, Trace
from haulcam.arrays import Floats
from haulcam.records import MAX_LENGTH_MM, Traits

UNSURE, DISAGREE, OUTSIDE = "unsure", "frames disagree", "outside calibration"
LEAST_FRAMES = 2
MOST_SPREAD = 0.06
"""Between the longest and the shortest of the frames' lengths. Areas get twice this."""


def sizes_of(readings: Sequence[Reading], measurements: Sequence[str], plane: Plane) -> Traits:
    """Each measurement stands or falls by itself."""
    lengths_mm, reason = {}, ""
    for name in measurements:
        paths = [reading.paths.get(name) for reading in readings]
        length_mm = _agreed(paths, plane, plane.length_mm, MOST_SPREAD)
        if isinstance(length_mm, str):
            reason = reason or length_mm
        elif 1 <= length_mm <= MAX_LENGTH_MM:
            lengths_mm[name] = round(length_mm, 1)
        else:
            reason = reason or UNSURE
    outlines = [reading.outline for reading in readings]
    area_mm2 = _agreed(outlines, plane, plane.area_mm2, 2 * MOST_SPREAD)
    return Traits(
        lengths_mm, None if isinstance(area_mm2, str) else round(area_mm2), not_measured=reason
    )


def _agreed(
    traces: Sequence[Trace | None], plane: Plane, size: Callable[[Floats], float], spread: float
) -> float | str:
    """The median size, or why there is none."""
    sure = [trace.xy for trace in traces if trace and trace.sure]
    if len(sure) < LEAST_FRAMES:
        return UNSURE
    values = [size(points) for points in sure if plane.covers(points)]
    if len(values) < LEAST_FRAMES:
        return OUTSIDE
    return DISAGREE if max(values) - min(values) > spread * median(values) else median(values)
