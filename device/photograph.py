"""A picture file as a frame. A large JPEG is decoded no finer than is asked for."""

import struct
from functools import cached_property
from pathlib import Path

import cv2

from device.cropping import cut
from device.pictures import decode_picture, picture_bytes, resize, size_of
from haulcam.arrays import Floats, Pixels, Size
from haulcam.limits import MAX_PIXELS

LEAST_SIDE = 900
"""Of the longer side as first decoded: more than twice a detector's input."""
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Photograph:
    """Reading it raises `HaulcamError` unless it is a picture."""

    index, time_s = 0, 0.0

    def __init__(self, path: Path) -> None:
        self._path, self._content = path, picture_bytes(path)
        stored = jpeg_size(self._content) or (0, 0)
        reduction = next((n for n in (8, 4, 2) if max(stored) >= n * LEAST_SIDE), 1)
        # Only the shape of the result tells whether the decoder has turned it upright.
        if 0 < abs(stored[0] - stored[1]) < reduction or stored[0] * stored[1] > MAX_PIXELS:
            reduction = 1
        self._coarse = decode_picture(self._content, path, reduction)
        self.size = width, height = size_of(self._coarse)
        if reduction > 1:
            self.size = stored if (width > height) == (stored[0] > stored[1]) else stored[::-1]

    def grey(self, size: Size) -> Pixels:
        return cv2.cvtColor(self.rgb(size), cv2.COLOR_RGB2GRAY)

    def rgb(self, size: Size) -> Pixels:
        return resize(self._coarse if size[0] <= self._coarse.shape[1] else self._whole, size)

    def cut(self, place: Floats, side: int) -> Pixels:
        return cut(self._whole, place, side)

    @cached_property
    def _whole(self) -> Pixels:
        reduced = size_of(self._coarse) != self.size
        return decode_picture(self._content, self._path) if reduced else self._coarse


def jpeg_size(content: bytes) -> Size | None:
    """As stored, before any turn. None unless it is a JPEG with a plain run of segments."""
    place = 2 if content.startswith(b"\xff\xd8") else len(content)
    while place + 9 <= len(content) and content[place] == 0xFF:
        marker, length, height, width = struct.unpack_from(">xBHxHH", content, place)
        if marker in _FRAME_MARKERS:
            return width, height
        place += 1 if marker == 0xFF else 2 + length
    return None
