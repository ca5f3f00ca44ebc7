"""A camera above a table, drawn with OpenCV's models of a lens, which are not haulcam's."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from device.calibration.board import WIDTH_MM, draw_pattern

DETAIL = 4
"""Pixels of the board's picture in a millimetre."""


@cache
def printed():
    white = cv2.copyMakeBorder(
        draw_pattern(DETAIL), *[12 * DETAIL] * 4, cv2.BORDER_CONSTANT, value=255
    )
    return cv2.GaussianBlur(30 + white * np.float32(0.75), None, 1.2)


@dataclass(frozen=True)
class Camera:
    """It looks at the table's origin from `distance_mm` away."""

    size: tuple = (1280, 720)
    focal: float = 0.8
    """As a share of the picture's width."""
    distance_mm: float = 700
    tilt_deg: float = 0
    heading_deg: float = 0
    """The direction of the axis that it is tilted about."""
    bend: tuple = (0, 0, 0, 0)
    fisheye: bool = False
    centre: tuple = (0.5, 0.5)

    @cached_property
    def _matrix(self):
        x, y = np.multiply(self.centre, self.size)
        focal = self.focal * self.size[0]
        return np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])

    @cached_property
    def _turn(self):
        heading = np.radians(self.heading_deg)
        axis = np.array([np.cos(heading), np.sin(heading), 0])
        return cv2.Rodrigues(axis * np.radians(self.tilt_deg))[0]

    def on_table(self, pixels, height_mm=0):
        """Where the rays through some pixels meet the table, or a plane above it."""
        points, bend = np.reshape(pixels, (-1, 1, 2)).astype(float), np.array(self.bend, float)
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self._matrix, bend)
        else:
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(points, self._matrix, bend, R=None, P=None, criteria=(3, 40, 1e-4))
        rays = np.column_stack([flat.reshape(-1, 2), np.ones(len(points))]) @ self._turn
        eye = -self.distance_mm * self._turn[2]
        reach = (-height_mm - eye[2]) / rays[:, 2:]
        return (eye[:2] + reach * rays[:, :2]).reshape(np.shape(pixels))

    def length_mm(self, path_px):
        return np.linalg.norm(np.diff(self.on_table(path_px), axis=0), axis=1).sum()

    @cache  # noqa: B019
    def _table(self, height_mm):
        """Each pixel's place. It changes smoothly, so every fourth is worked out."""
        across, down = (np.arange(-2, side + 4, 4) for side in self.size)
        coarse = self.on_table(np.dstack(np.meshgrid(across, down)), height_mm)
        return cv2.resize(coarse.astype(np.float32), None, fx=4, fy=4)[4:-4, 4:-4]

    def picture(self, place=(0.5, 0.5), turn_deg=0, line_mm=WIDTH_MM, height_mm=0, curl=0, seed=0):
        """The board at a place in the picture, with uneven light, blur, noise and JPEG's loss."""
        table = self._table(height_mm).view(np.complex64)[..., 0]
        middle = complex(*self.on_table(np.multiply(place, self.size)))
        spot = (table - middle) * np.exp(-1j * np.radians(turn_deg)) * WIDTH_MM / line_mm
        spot += curl * 1j * np.cos(spot.real / 25)
        spot = (spot * DETAIL + complex(*printed().shape[::-1]) / 2).astype(np.complex64)
        maps = np.ascontiguousarray(spot.real), np.ascontiguousarray(spot.imag)
        grey = cv2.remap(printed(), *maps, cv2.INTER_LINEAR, borderValue=110)
        grey = cv2.GaussianBlur(grey, None, 0.8) * np.linspace(0.7, 1.05, self.size[0])
        grey += 3 * np.random.default_rng(seed).standard_normal(grey.shape, np.float32)
        jpeg = cv2.imencode(".jpg", grey.clip(0, 255).astype(np.uint8), [1, 85])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


PLACES = [(0.5, 0.5), (0.2, 0.28), (0.8, 0.28), (0.2, 0.72), (0.8, 0.72)]


def length_errors(camera, plane, rng, count=300):
    """The relative error of random strokes of an animal's size, within the calibrated area."""
    starts = rng.uniform(0, camera.size, (count, 2))
    angles, lengths = rng.uniform(0, 7, count), rng.uniform(0.05, 0.3, count) * camera.size[0]
    ends = starts + np.column_stack([np.cos(angles), np.sin(angles)]) * lengths[:, None]
    strokes = [one for one in np.stack([starts, ends], axis=1) if plane.covers(one)]
    return np.abs([plane.length_mm(one) / camera.length_mm(one) - 1 for one in strokes])
