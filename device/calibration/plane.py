"""Where on the table a pixel lies, in millimetres."""

from collections.abc import Sequence
from math import hypot

import cv2
import numpy as np

from haulcam.arrays import Floats, Size
from haulcam.settings import Calibration


def flatten(points_px: Floats, size: Size, plane: Sequence[float], lens: Sequence[float]) -> Floats:
    """Points of the picture as x + iy on the table. docs/measuring.md gives the formula.

    A point beyond the table's horizon, or beyond what the lens's formula can reach, is NaN.
    """
    centre_x, centre_y, k1, k2, k3 = lens
    scale_mm, stretch, skew, tilt_x, tilt_y = plane
    offset = (points_px - np.divide(size, 2)) / (hypot(*size) / 2) - (centre_x, centre_y)
    x, y = offset[..., 0], offset[..., 1]
    square = x * x + y * y
    # The division model of a lens shares its denominator with the perspective.
    depth = 1 + square * (k1 + square * (k2 + square * k3)) + tilt_x * x + tilt_y * y
    inverse = 1 / np.where(depth > 0.05, depth, np.nan)
    return np.asarray(scale_mm * (x + skew * y + 1j * (1 + stretch) * y) * inverse)


class Plane:
    """A calibration in use. Points are (n, 2), in pixels of a picture of its size."""

    def __init__(self, calibration: Calibration) -> None:
        self.size = calibration.size
        self._calibration = calibration
        self._area = np.multiply(calibration.area, self.size).astype(np.float32)

    def covers(self, points_px: Floats) -> bool:
        """Whether the calibration holds at all of the points."""
        inside = (cv2.pointPolygonTest(self._area, xy, False) >= 0 for xy in points_px.tolist())
        return all(inside) and bool(np.isfinite(self._flat(points_px)).all())

    def length_mm(self, path_px: Floats) -> float:
        return float(np.abs(np.diff(self._flat(path_px))).sum())

    def area_mm2(self, outline_px: Floats) -> float:
        corners = self._flat(outline_px)
        return float(abs((corners.conj() * np.roll(corners, -1)).imag.sum()) / 2)

    def _flat(self, points_px: Floats) -> Floats:
        return flatten(points_px, self.size, self._calibration.plane, self._calibration.lens)
