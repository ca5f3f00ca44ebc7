"""A hole's outline from the picture itself: the opening in its box that no mesh could hold."""

import cv2
import numpy as np

from device.nets.mesh import gaps_in
from device.pictures import fitted, resize, size_of
from haulcam.arrays import Floats, Pixels

SHORTEST_PX, LONGEST_PX = 160, 320
"""The box and its margin are looked at within these sizes."""
MARGIN = 0.25
DEEPEST = 0.8
"""A gap with this share of the widest is in the opening, however large the meshes are."""
TWINE = 0.04
"""Of the box: from the edge of the rim's twine to its middle."""
BRIDGE = 0.15
"""Of the box: notches this narrow are loose ends, and are closed."""
FILLS = 0.5
"""An opening that spans less of the box than this is only a part of the hole."""


def trace(grey: Pixels, xyxy: Floats) -> Floats:
    """(n, 2) pixels, touching all four sides of the box. In doubt, the ellipse that does."""
    sides = xyxy[2:] - xyxy[:2]
    low = np.maximum(xyxy[:2] - MARGIN * sides.max(), 0).astype(int)
    high = (xyxy[2:] + MARGIN * sides.max()).astype(int)
    patch = grey[low[1] : high[1] + 1, low[0] : high[0] + 1]
    if not patch.size:
        return ellipse(xyxy)
    longest = min(max(*patch.shape, SHORTEST_PX), LONGEST_PX)
    box = (xyxy - np.tile(low, 2)) * longest / max(patch.shape)
    opening = _opening(gaps_in(resize(patch, fitted(size_of(patch), (longest, longest)))), box)
    contours, _ = cv2.findContours(opening, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return ellipse(xyxy)
    corners = np.clip(max(contours, key=cv2.contourArea).reshape(-1, 2), box[:2], box[2:])
    spans = np.ptp(corners, axis=0)
    if (spans <= FILLS * (box[2:] - box[:2])).any():
        return ellipse(xyxy)
    return np.asarray(xyxy[:2] + (corners - corners.min(axis=0)) / spans * sides)


def ellipse(xyxy: Floats) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    shares = (np.c_[np.cos(angles), np.sin(angles)] + 1) / 2
    return np.asarray(xyxy[:2] + shares * (xyxy[2:] - xyxy[:2]))


def _opening(gaps: Floats, box: Floats) -> Pixels:
    """A mask of where a disc can lie that is too large for the meshes outside the box."""
    left, top, right, bottom = np.rint(box).astype(int)
    within = np.zeros_like(gaps)
    within[top:bottom, left:right] = gaps[top:bottom, left:right]
    netting = gaps[(within == 0) & (gaps > 0)]
    if not (within.any() and netting.size):
        return np.zeros(gaps.shape, np.uint8)
    radius = max(min(1.25 * float(np.quantile(netting, 0.99)), DEEPEST * within.max()), 1)
    length = max(right - left, bottom - top)
    room = int(radius + BRIDGE * length) + 2
    shallow = np.pad(within < radius, 2 * room, constant_values=True).view(np.uint8)
    grown = cv2.distanceTransform(shallow, cv2.DIST_L2, 3) <= radius + (TWINE + BRIDGE) * length
    closed = cv2.distanceTransform(grown.view(np.uint8), cv2.DIST_L2, 3) > BRIDGE * length
    return np.asarray(closed[2 * room : -2 * room, 2 * room : -2 * room], np.uint8)
