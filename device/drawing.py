"""Drawing tracks and the tally on a picture."""

from collections.abc import Iterable, Mapping

import cv2

from device.nets.hole import Hole
from device.track import Track
from haulcam.arrays import Pixels

COLOURS = [(255, 170, 40), (70, 200, 255), (120, 230, 110), (255, 110, 200), (250, 240, 90)]


def annotate(
    rgb: Pixels, tracks: Iterable[Track | Hole], classes: list[str], counts: Mapping[str, int]
) -> Pixels:
    """A copy of `rgb` with each visible track's box, and the counts so far."""
    picture = rgb.copy()
    scale = max(0.4, len(picture) / 900)
    line = round(34 * scale)
    for track in tracks:
        if track.confirmed and not track.misses:
            left, top, right, bottom = map(round, track.last.xyxy)
            colour = COLOURS[track.class_id % len(COLOURS)]
            cv2.rectangle(picture, (left, top), (right, bottom), colour, max(1, round(3 * scale)))
            text = f"{classes[track.class_id]} {track.score:.2f}"
            _label(picture, text, (left, bottom - line), scale, colour)
    tally = "   ".join(f"{name} {count}" for name, count in counts.items())
    _label(picture, tally, (0, 0), scale, (255, 255, 255))
    return picture


def _label(
    picture: Pixels, text: str, corner: tuple[int, int], scale: float, colour: tuple[int, int, int]
) -> None:
    font, margin = cv2.FONT_HERSHEY_SIMPLEX, round(7 * scale)
    (width, _), _ = cv2.getTextSize(text, font, scale, 1)
    x, bottom = corner[0], corner[1] + round(34 * scale)
    cv2.rectangle(picture, corner, (x + width + 2 * margin, bottom), colour, -1)
    cv2.putText(
        picture, text, (x + margin, bottom - margin), font, scale, (0, 0, 0), 1, cv2.LINE_AA
    )
