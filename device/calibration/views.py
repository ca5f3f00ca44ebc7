"""Gathering the places in which the board lay, from pictures, a video or a live camera."""

import logging
from collections.abc import Iterable
from math import inf
from pathlib import Path

from device.calibration.board import Corners, find_board
from device.pictures import SUFFIXES, find_pictures, read_picture, size_of
from device.video import Video
from haulcam.arrays import Pixels, Size
from haulcam.errors import HaulcamError

MOST_VIEWS = 40
LOOK_EVERY_S = 0.3
STILL, ELSEWHERE = 0.002, 0.03
"""Shares of the picture's longer side by which the board has moved."""
NO_BOARD = (
    "no board was found: most of it must be in view, sharp, free of glare, and at least 250 "
    "pixels wide"
)

log = logging.getLogger(__name__)


class Views:
    """One for each place: a second look at the same place would only seem to add certainty."""

    def __init__(self) -> None:
        self.size: Size = (0, 0)
        self.corners: list[Corners] = []

    def look(self, rgb: Pixels, origin: str) -> Corners | None:
        """Find the board in a picture, which must be of the same size as the others."""
        size = size_of(rgb)
        if self.corners and size != self.size:
            raise HaulcamError(
                f"{origin} is {size[0]}x{size[1]} and the others are {self.size[0]}x"
                f"{self.size[1]}; all must come from the unit's camera, as it counts"
            )
        self.size = size
        return find_board(rgb)

    def add(self, seen: Corners) -> None:
        apart_px = ELSEWHERE * max(self.size)
        self.corners = [one for one in self.corners if one.shift_px(seen) > apart_px] + [seen]
        if len(self.corners) > MOST_VIEWS:  # drop the one that is most like the next
            shifts = list(map(Corners.shift_px, self.corners, self.corners[1:]))
            del self.corners[shifts.index(min(shifts))]


def read_views(paths: Iterable[Path]) -> Views:
    """From pictures, folders of pictures, and videos."""
    views, blank = Views(), []
    for given in paths:
        for path in find_pictures(given) if given.is_dir() else [given]:
            if path.suffix.lower() in SUFFIXES:
                found = list(filter(None, [views.look(read_picture(path), str(path))]))
            else:
                found = _in_video(path, views)
            blank += [] if found else [path]
            for seen in found:
                views.add(seen)
    if not views.corners:
        raise HaulcamError(NO_BOARD)
    for path in blank:
        log.warning("No board was found in %s", path)
    return views


def _in_video(path: Path, views: Views) -> list[Corners]:
    """Where the board lay still, since between those places it may be in the air."""
    found: list[Corners] = []
    resting, looked_s = [], -inf
    with Video(path) as video:
        for frame in video:
            if frame.time_s - looked_s >= LOOK_EVERY_S:
                looked_s = frame.time_s
                if seen := views.look(frame.rgb(frame.size), str(path)):
                    if found and seen.shift_px(found[-1]) < STILL * max(frame.size):
                        resting.append(seen)
                    found.append(seen)
    return resting or found
