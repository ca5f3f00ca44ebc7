"""One labelled animal in one picture: what a second stage learns from."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from haulcam.arrays import Floats, Pixels
from haulcam.stages import UNKNOWN
from trainer.dataset import Detail, Sample

SEXES = {"f": "female", "females": "female", "m": "male", "males": "male"}


class Specimen(NamedTuple):
    """Its box and details are in fractions of the picture."""

    path: Path
    xyxy: Floats
    class_name: str
    detail: Detail
    animal: str
    """Shared by all pictures that are known to show the same one."""

    @property
    def has_outline(self) -> bool:
        """Four corners are a box that some tool saved as a polygon."""
        return sum(map(len, self.detail.outline)) > 4

    @property
    def has_points(self) -> bool:
        points = self.detail.keypoints
        return points is not None and bool(np.isfinite(points).any())

    @property
    def attributes(self) -> dict[str, str]:
        """Those that the labeller could tell, spelt one way."""
        pairs = ((n.strip().casefold(), v) for n, v in self.detail.attributes.items())
        spelt = {name: spelling(name, value) for name, value in pairs}
        return {name: value for name, value in spelt.items() if value not in ("", UNKNOWN)}


def spelling(attribute: str, value: str) -> str:
    value = value.strip().casefold()
    return SEXES.get(value, value) if attribute == "sex" else value


def specimens_of(samples: Iterable[Sample], classes: Sequence[str]) -> list[Specimen]:
    return [
        Specimen(
            sample.path, sample.xyxy[n], classes[sample.class_id[n]], one, f"{sample.path}#{n}"
        )
        for sample in samples
        for n, one in enumerate(sample.details)
    ]


def mask_of(polygons: Iterable[Floats], side: int) -> Pixels:
    """Polygons in the unit square, filled with 255."""
    mask = np.zeros((side, side), np.uint8)
    for polygon in polygons:  # one at a time, or their overlaps would cancel
        corners = np.rint((polygon * side - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(mask, [corners], (255,), shift=4)
    return mask
