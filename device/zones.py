"""The areas drawn on the picture: where animals are kept, returned or ignored."""

from collections.abc import Sequence

import cv2
import numpy as np

from haulcam.arrays import Bools, Floats, Pixels, Size
from haulcam.errors import HaulcamError
from haulcam.profiles import ProfileName
from haulcam.records import Fate
from haulcam.settings import Counting, Polygon

GRID = 200
MIN_SHARE = 0.002
MIN_WATCHED = 0.05


class Zones:
    """The settings' polygons as masks. Geometry under which nothing could count is refused."""

    def __init__(self, counting: Counting, profile: ProfileName) -> None:
        self._ignored = np.zeros((GRID, GRID), bool)
        for polygon in counting.ignore:
            self._ignored |= _fill(polygon, "ignore")
        drawn: dict[Fate, Polygon | None] = {"kept": counting.kept, "returned": counting.returned}
        self._fates = {fate: _fill(polygon, fate) for fate, polygon in drawn.items() if polygon}
        depth = round(counting.upstream_band * GRID) if profile == "trawl" else 0
        turns = ("top", "left", "bottom", "right").index(counting.upstream)
        self._upstream = np.rot90(np.tile(np.arange(GRID)[:, None] < depth, GRID), turns)

        if (~self._ignored & ~self._upstream).mean() < MIN_WATCHED:
            raise HaulcamError("counting.ignore leaves no room in the picture to count an animal")
        if len(self._fates) == 2 and np.all([*self._fates.values()], axis=0).mean() > 0.006:
            raise HaulcamError("counting.kept and counting.returned overlap")
        for fate, mask in self._fates.items():
            if (mask & ~self._ignored).mean() < MIN_SHARE:
                raise HaulcamError(
                    f"counting.{fate} lies inside counting.ignore, where no animal is seen; "
                    "let it reach beyond the ignored area"
                )

    def watched(self, size: Size) -> Pixels:
        """A mask of the given size: 255 where motion matters."""
        mask = (~self._ignored).astype(np.uint8) * 255
        return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)

    def ignores(self, xyxy: Floats, size: Size) -> Bools:
        """For each box, whether its centre is in an ignored area."""
        centres = ((xyxy[:, :2] + xyxy[:, 2:]) / 2).tolist()
        return np.array([self._ignored[_cell(centre, size)] for centre in centres], bool)

    def is_upstream(self, point: tuple[float, float], size: Size) -> bool:
        return bool(self._upstream[_cell(point, size)])

    def fate(self, point: tuple[float, float], size: Size) -> Fate:
        inside = (fate for fate, mask in self._fates.items() if mask[_cell(point, size)])
        return next(inside, "unknown")


def _cell(point: Sequence[float], size: Size) -> tuple[int, int]:
    """Its row and column."""
    row, column = int(point[1] / size[1] * GRID), int(point[0] / size[0] * GRID)
    return min(max(row, 0), GRID - 1), min(max(column, 0), GRID - 1)


def _fill(polygon: Polygon, name: str) -> Bools:
    corners = np.array(polygon)
    mask = np.zeros((GRID, GRID), np.uint8)
    cv2.fillPoly(mask, [np.rint(corners * (GRID - 1)).astype(np.int32)], (1,))
    if _crosses_itself(corners):
        raise HaulcamError(f"counting.{name}: its sides cross; list the corners in order round it")
    if cv2.contourArea(corners.astype(np.float32)) < MIN_SHARE:
        raise HaulcamError(f"counting.{name}: the area is too small to hold an animal")
    return mask.astype(bool)


def _crosses_itself(corners: Floats) -> bool:
    sides = np.roll(corners, -1, axis=0) - corners
    offsets = corners[None] - corners[:, None]
    turn = sides[:, None, 0] * offsets[..., 1] - sides[:, None, 1] * offsets[..., 0]
    straddles = turn * np.roll(turn, -1, axis=1) < -1e-12  # [i, j]: side j crosses the line of i
    return bool((straddles & straddles.T).any())
