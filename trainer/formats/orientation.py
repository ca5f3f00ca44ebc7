"""Which way up, and at what size, a picture was labelled.

A phone stores its pictures sideways with an EXIF tag that turns them. Some labelling tools obey
the tag and some do not; the size that they write down tells which.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from haulcam.arrays import Floats, Size
from haulcam.limits import MAX_PIXELS
from trainer.formats.problems import Problems
from trainer.formats.reading import Page

Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this

_MIRRORS = {2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}
"""Whether each EXIF orientation mirrors x and y, after 5 to 8 have exchanged them."""


class Canvas(NamedTuple):
    """What a file's coordinates refer to."""

    size: tuple[float, float]
    orientation: int = 1

    def fractions(self, xy: Floats) -> Floats:
        """Points, as fractions of the upright picture."""
        xy = xy / self.size
        if self.orientation not in _MIRRORS:
            return xy
        xy = xy[..., ::-1] if self.orientation > 4 else xy
        return np.where(_MIRRORS[self.orientation], 1 - xy, xy)


class Header(NamedTuple):
    stored: Size
    orientation: int

    @property
    def upright(self) -> Size:
        return self.stored[::-1] if self.orientation > 4 else self.stored


def read_header(picture: Path) -> Header:
    """A picture's size and EXIF orientation, without decoding it."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(picture) as image:
            # PNG's own method decodes every pixel, and a TIFF's size is upright already.
            tags = {} if image.format == "TIFF" else dict(Image.Image.getexif(image))
            tag = tags.get(ExifTags.Base.Orientation)
            return Header(image.size, tag if isinstance(tag, int) and tag in _MIRRORS else 1)
    except Image.DecompressionBombError as error:
        raise ValueError(f"too large a picture (over {MAX_PIXELS // 10**6} megapixels)") from error
    except (OSError, SyntaxError) as error:
        raise ValueError("not a picture, or damaged") from error


def canvases(pages: Sequence[Page], problems: Problems) -> Iterator[tuple[Page, Canvas]]:
    """Each page whose coordinates can be placed on its picture."""
    headers: dict[Path, Header] = {}
    for page in pages:
        if not page.in_fractions and page.labels:
            with problems.at(page.picture):
                headers[page.picture] = read_header(page.picture)
    told = {p.picture: _as_stored(p, headers[p.picture]) for p in pages if p.picture in headers}
    # A size cannot tell for a square or upside-down picture, but one tool labelled them all.
    usually = list(told.values()).count(True) > list(told.values()).count(False)
    resized = []
    for page in pages:
        if page.in_fractions or not page.labels:
            yield page, Canvas((1, 1))
        elif header := headers.get(page.picture):
            stored = usually if told[page.picture] is None else told[page.picture]
            actual = header.stored if stored else header.upright
            size = page.size if min(page.size) >= 1 else actual
            if not stored and size == header.stored and told[page.picture] is False:
                size = actual
            if not _same_shape(size, actual):
                problems.fault(
                    page.file, page.labels[0].line,
                    f"{page.picture.name} was labelled at {size[0]:g}x{size[1]:g} but is "
                    f"{actual[0]}x{actual[1]}: it was turned, cropped or stretched since",
                )  # fmt: skip
                continue
            if size != actual:
                resized.append(page.picture)
            yield page, Canvas(size, header.orientation if stored else 1)
    problems.warn_of_all(resized, "was labelled at another size, so its labels are scaled to fit")


def _as_stored(page: Page, header: Header) -> bool | None:
    """Whether the labels ignore the EXIF tag; None if nothing tells."""
    if header.stored == header.upright:
        return None
    reach = np.reshape([label.corners for label in page.labels], (-1, 2)).max(axis=0)
    fits_stored, fits_upright = ((reach <= np.multiply(size, 1.02)).all() for size in
                                 (header.stored, header.upright))  # fmt: skip
    if min(page.size) < 1:
        return None if fits_stored == fits_upright else bool(fits_stored)
    if page.size == header.stored:  # some tools show it upright, yet note the stored size
        return bool(fits_stored or not fits_upright)
    return _same_shape(page.size, header.stored)


def _same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    return math.isclose(a[0] * b[1], a[1] * b[0], rel_tol=0.02)
