"""The marker board: a sheet to print, and finding it in a picture."""

import struct
import zlib
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from haulcam.arrays import Floats, Ints, Pixels
from haulcam.errors import HaulcamError

COLUMNS, ROWS = 9, 6
SQUARE_MM, MARKER_MM = 28, 21
WIDTH_MM = COLUMNS * SQUARE_MM
PAGE_MM = (297, 210)
"""A4. What is drawn on it also fits US Letter, whose sheet is 18 mm shorter."""
PIXELS_A_MM = 12
LEAST_CORNERS = 20
LEAST_MM, MOST_MM = 50, 2500
"""The widths at which the board may be printed. Centimetres or inches fall below them."""


class Corners(NamedTuple):
    """The inner corners of the chequered pattern that one picture shows."""

    ids: Ints
    pixels: Floats

    def on_board_mm(self, width_mm: float) -> Floats:
        """Where they are on a board that was printed `width_mm` wide."""
        drawn_mm: Floats = np.asarray(_board().getChessboardCorners())[self.ids, :2]
        return drawn_mm * (width_mm / WIDTH_MM)

    def shift_px(self, other: "Corners") -> float:
        """How far the board has moved between two pictures."""
        _, ours, theirs = np.intersect1d(self.ids, other.ids, return_indices=True)
        moves = np.linalg.norm(self.pixels[ours] - other.pixels[theirs], axis=1)
        return float(np.median(moves)) if len(moves) else np.inf


def check_line(width_mm: float) -> None:
    if not LEAST_MM <= width_mm <= MOST_MM:
        raise HaulcamError(f"give the board's line in millimetres, from {LEAST_MM} to {MOST_MM}")


def find_board(rgb: Pixels) -> Corners | None:
    """None unless at least half of the board is in view."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(_board()).detectBoard(grey)
    if ids is None or len(ids) < LEAST_CORNERS:
        return None
    return Corners(ids.ravel(), pixels.reshape(-1, 2).astype(float) + 0.5)


def draw_pattern(pixels_a_mm: int) -> Pixels:
    """The chequered pattern alone."""
    side = SQUARE_MM * pixels_a_mm
    return np.asarray(_board().generateImage((COLUMNS * side, ROWS * side)))


def sheet_as_png() -> bytes:
    png = cv2.imencode(".png", _sheet())[1].tobytes()
    density = b"pHYs" + struct.pack(">IIB", *[1000 * PIXELS_A_MM] * 2, 1)  # pixels a metre
    chunk = struct.pack(">I", 9) + density + struct.pack(">I", zlib.crc32(density))
    return png[:33] + chunk + png[33:]  # after the signature and the header


def sheet_as_pdf() -> bytes:
    """One page that holds one picture, and asks not to be scaled."""
    sheet = _sheet()
    points = tuple(side * 72 / 25.4 for side in PAGE_MM)
    picture = b"/Subtype/Image/Width %d/Height %d" % sheet.shape[::-1]
    picture += b"/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/FlateDecode"
    streams = [
        (b"", b"%.3f 0 0 %.3f 0 0 cm /Sheet Do" % points),
        (picture, zlib.compress(sheet.tobytes())),
    ]
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/ViewerPreferences<</PrintScaling/None>>>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %.3f %.3f]/Contents 4 0 R"
        b"/Resources<</XObject<</Sheet 5 0 R>>>>>>" % points,
        *(b"<<%b/Length %d>>stream\n%b\nendstream" % (k, len(data), data) for k, data in streams),
    ]
    pdf, index, count = b"%PDF-1.6\n", b"0000000000 65535 f \n", len(objects) + 1
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(pdf)
        pdf += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (count, len(pdf))
    return pdf + b"xref\n0 %d\n" % count + index + trailer


@cache
def _board() -> cv2.aruco.CharucoBoard:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((COLUMNS, ROWS), SQUARE_MM, MARKER_MM, markers)


def _sheet() -> Pixels:
    mm, pattern = PIXELS_A_MM, draw_pattern(PIXELS_A_MM)
    sheet = np.full((PAGE_MM[1] * mm, PAGE_MM[0] * mm), 255, np.uint8)
    left, top = (sheet.shape[1] - pattern.shape[1]) // 2, 11 * mm
    right, bottom = left + pattern.shape[1], top + pattern.shape[0]
    sheet[top:bottom, left:right] = pattern
    line = bottom + 7 * mm
    sheet[line - 2 : line + 2, left:right] = 0
    for end in (left, right):
        sheet[line - 3 * mm : line + 3 * mm, end - 2 : end + 2] = 0
    advice = (
        f"haulcam board. At full size this line is {WIDTH_MM} mm long, but printers shrink pages.",
        "Measure it, and write its length here: ________ mm. Stick the sheet to something flat.",
    )
    for number, text in enumerate(advice):
        place = left + 4 * mm, line + (7 + 7 * number) * mm
        cv2.putText(sheet, text, place, cv2.FONT_HERSHEY_SIMPLEX, 1.8, (0,), 3, cv2.LINE_AA)
    return sheet
