"""A thumbnail of a frame in which light hardly matters: what the cheap stages look at."""

from typing import NamedTuple

import cv2
import numpy as np

from device.frame import Frame
from device.pictures import fitted
from haulcam.arrays import Pixels, Size

LONG_SIDE = 72
# The logarithm turns a change of light into an offset. The 16 keeps noise in the dark small.
LOG = (np.log1p(np.arange(256) / 16) * 90).astype(np.uint8)


class Glance(NamedTuple):
    grey: Pixels
    detail: Pixels
    """Log brightness less its local mean, around 128. A step of 9 is about 10%."""


def glance_size(size: Size) -> Size:
    return fitted(size, (LONG_SIDE, LONG_SIDE))


def glance_at(frame: Frame, size: Size) -> Glance:
    grey = frame.grey(size)
    level = cv2.LUT(grey, LOG)
    return Glance(grey, cv2.addWeighted(level, 1, cv2.blur(level, (9, 9)), -1, 128))
