"""Frames as decoders and cameras give them: planes of brightness and colour."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from device.cropping import OUTSIDE, cut
from device.pictures import resize, size_of
from haulcam.arrays import Floats, Pixels, Size

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_TURN_BACK = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]])
"""Undoes a quarter turn, in fractions of the picture."""


@cache
def colour_matrix(bt709: bool, full_range: bool) -> Floats:
    """The affine map from Y, U and V to R, G and B, by ITU-R BT.601 or BT.709."""
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    green = 1 - red - blue
    u, v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, 0, v], [1, -u * blue / green, -v * red / green], [1, u, 0]])
    if not full_range:
        matrix *= (255 / 219, 255 / 224, 255 / 224)
    return np.column_stack([matrix, -matrix @ (0 if full_range else 16, 128, 128)])


@dataclass(frozen=True, slots=True)
class YuvFrame:
    """Scales each plane first and converts afterwards, so the cost follows the size asked for."""

    planes: tuple[Pixels, ...]
    """Y, U and V, without their padding."""
    matrix: Floats
    index: int
    time_s: float
    size: Size
    """As shown: upright, with square pixels."""
    quarter_turns: int = 0
    """Anticlockwise, from as stored to upright."""

    def grey(self, size: Size) -> Pixels:
        return self._upright(resize(self.planes[0], self._stored(size)))

    def rgb(self, size: Size) -> Pixels:
        yuv = cv2.merge([resize(plane, self._stored(size)) for plane in self.planes])
        return self._upright(cv2.transform(yuv, self.matrix))

    def cut(self, place: Floats, side: int) -> Pixels:
        upright = np.diag([1 / self.size[0], 1 / self.size[1], 1]) @ place
        stored = np.linalg.matrix_power(_TURN_BACK, self.quarter_turns) @ upright
        parts = [
            cut(plane, np.diag([*size_of(plane), 1]) @ stored, side, outside)
            for plane, outside in zip(self.planes, (OUTSIDE, 128, 128), strict=True)
        ]
        return cv2.transform(cv2.merge(parts), self.matrix)

    def _stored(self, size: Size) -> Size:
        return size[::-1] if self.quarter_turns % 2 else size

    def _upright(self, pixels: Pixels) -> Pixels:
        return cv2.rotate(pixels, _TURNS[self.quarter_turns]) if self.quarter_turns else pixels
