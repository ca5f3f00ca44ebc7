"""What a source hands to the pipeline."""

from dataclasses import dataclass
from typing import Protocol

import cv2

from device.cropping import cut
from device.pictures import resize, size_of
from haulcam.arrays import Floats, Pixels, Size


class Frame(Protocol):
    """An upright picture whose pixels are scaled and converted only when asked for."""

    @property
    def index(self) -> int:
        """The frame's place in its source, from 0."""

    @property
    def time_s(self) -> float:
        """When it was taken, on a clock that never runs backwards."""

    @property
    def size(self) -> Size: ...

    def grey(self, size: Size) -> Pixels:
        """Brightness alone, scaled to `size`."""

    def rgb(self, size: Size) -> Pixels:
        """Colour, scaled to `size`."""

    def cut(self, place: Floats, side: int) -> Pixels:
        """One part in colour and full detail, as `device.cropping.cut` gives it."""


@dataclass(frozen=True, slots=True)
class RgbFrame:
    """A frame that is already in colour: a still picture or a drawing."""

    pixels: Pixels
    index: int = 0
    time_s: float = 0.0

    @property
    def size(self) -> Size:
        return size_of(self.pixels)

    def grey(self, size: Size) -> Pixels:
        return cv2.cvtColor(self.rgb(size), cv2.COLOR_RGB2GRAY)

    def rgb(self, size: Size) -> Pixels:
        return resize(self.pixels, size)

    def cut(self, place: Floats, side: int) -> Pixels:
        return cut(self.pixels, place, side)
