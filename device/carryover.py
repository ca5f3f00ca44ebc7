"""Remembering, across a restart, the counted animals that were still lying on the table."""

import logging
from pathlib import Path

import msgspec
import numpy as np

from haulcam.detections import iou
from haulcam.files import write_atomically

log = logging.getLogger(__name__)

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""

SAME_PLACE = 0.3
"""The IoU at which an animal in the first frames is the one that lay there before."""


class _File(msgspec.Struct):
    boxes: dict[str, Box]
    format: int = 1


def overlap(a: Box, b: Box) -> float:
    return float(iou(np.array([a]), np.array([b])).item())


class Carryover:
    """The places of animals that are in the ledger already, and must not be counted again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.boxes = msgspec.json.decode(path.read_bytes(), type=_File).boxes
        except (FileNotFoundError, ValueError):
            self.boxes = {}

    def nearest(self, box: Box, among: set[str]) -> str | None:
        """Which of the keys `among` lay at `box`."""
        key = max(among, key=lambda key: overlap(self.boxes[key], box), default=None)
        return key if key and overlap(self.boxes[key], box) > SAME_PLACE else None

    def update(self, added: dict[str, Box] | None = None, removed: set[str] | None = None) -> None:
        boxes = self.boxes | (added or {})
        boxes = {key: box for key, box in boxes.items() if key not in (removed or ())}
        if boxes != self.boxes:
            self.boxes = boxes
            try:
                write_atomically(self._path, msgspec.json.encode(_File(boxes)))
            except OSError as error:
                log.warning("Cannot note the animals in view: %s", error)
