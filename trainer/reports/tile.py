"""A small copy of a picture, with labels drawn on it."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from device.pictures import fitted, read_picture, resize, size_of
from haulcam.arrays import Floats, Pixels, Size

COLOURS = ["#ee7a21", "#1673b8", "#13a07a", "#c471a5", "#e3bd24", "#62b8e8", "#7a5bc0", "#8b98a3"]
"""The pages' colours for species, which any kind of colour blindness tells apart."""


def colour_of(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has few letters beyond English."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


class Tile:
    """All places are in fractions of the picture."""

    def __init__(self, source: Path | Pixels, within: Size) -> None:
        rgb = read_picture(source) if isinstance(source, Path) else source
        self.image = Image.fromarray(resize(rgb, fitted(size_of(rgb), within)))
        self._draw = ImageDraw.Draw(self.image, "RGBA")

    def box(self, xyxy: Floats, colour: str, width: int = 2) -> None:
        corners = xyxy * (self.image.size * 2)
        if width > 1:  # a white edge shows against nets and gloves of any colour
            around = np.add(corners, (-1, -1, 1, 1)).tolist()
            self._draw.rectangle(around, outline="white", width=width + 2)
        self._draw.rectangle(corners.tolist(), outline=colour, width=width)

    def name(self, xyxy: Floats, text: str, colour: str, below: bool = False) -> None:
        """Write `text` on a box's top edge, or on its bottom edge."""
        text = " ".join(text.split())
        left, top, _, bottom = xyxy * (self.image.size * 2)
        length, height = font(12).getlength(text) + 6, 15
        x = max(0, min(left, self.image.width - length))
        y = min(bottom, self.image.height - height) if below else max(0, top - height)
        self._draw.rectangle((x, y, x + length, y + height), fill=colour)
        self._draw.text((x + 3, y), text, "white", font(12))

    def outline(self, polygon: Floats, colour: str) -> None:
        points = (polygon * self.image.size).ravel().tolist()
        self._draw.polygon(points, fill=f"{colour}50", outline="white")

    def point(self, xy: Floats, colour: str) -> None:
        x, y = xy * self.image.size
        self._draw.ellipse((x - 3, y - 3, x + 3, y + 3), fill=colour, outline="white")
