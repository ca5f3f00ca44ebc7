"""Anchors: the box shapes from which YOLO and SSD predict, stock or fitted to a data set."""

import numpy as np

from haulcam.arrays import Floats, Size
from haulcam.bundle import Level
from haulcam.detections import iou
from haulcam.errors import HaulcamError

YOLO_STOCK = np.array([(10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319)], float)
"""Darknet's for both tiny networks, in input pixels whatever the input's size."""
SSD_STRIDES = (16, 32, 64, 128, 256, 512)
RESTARTS = 10
MAX_BOXES = 20_000


def shape_iou(a_wh: Floats, b_wh: Floats) -> Floats:
    """The IoU of each shape of `a` with each of `b`, were their centres the same."""
    return iou(np.hstack([0 * a_wh, a_wh]), np.hstack([0 * b_wh, b_wh]))


def mean_fit(box_wh: Floats, anchor_wh: Floats) -> float:
    """The mean IoU of boxes with the anchor that suits each best."""
    return float(shape_iou(box_wh, anchor_wh).max(axis=1).mean())


def k_means(box_wh: Floats, count: int = len(YOLO_STOCK)) -> Floats:
    """`count` shapes, smallest first, clustered by IoU so that large boxes do not dominate."""
    if not len(box_wh):
        raise HaulcamError("the training pictures hold no labelled object to fit anchors to")
    rng = np.random.default_rng(0)
    box_wh = rng.permutation(box_wh)[:MAX_BOXES]
    tries = [
        _cluster(box_wh, rng.choice(box_wh, count, len(box_wh) < count)) for _ in range(RESTARTS)
    ]
    best = max(tries, key=lambda anchors: mean_fit(box_wh, anchors))
    return np.asarray(best[np.argsort(best.prod(axis=1))].round(1).clip(1))


def _cluster(box_wh: Floats, anchors: Floats) -> Floats:
    for _ in range(100):
        members = shape_iou(box_wh, anchors).argmax(axis=1) == np.arange(len(anchors))[:, None]
        counts = members.sum(axis=1, keepdims=True)
        moved = np.where(counts, members @ box_wh / counts.clip(1), anchors)
        if np.allclose(moved, anchors, rtol=1e-3):
            break
        anchors = moved
    return anchors


def yolo_levels(anchor_wh: Floats) -> list[Level]:
    """The three smaller anchors on the finer grid, and the three larger on the coarser."""
    halves = zip((16, 32), np.split(anchor_wh, 2), strict=True)
    return [Level(stride, [(w, h) for w, h in half.tolist()]) for stride, half in halves]


def ssd_levels(size: Size) -> list[Level]:
    """SSD's default boxes, from a fifth of the picture to all of it, in the paper's three shapes.

    Each grid also has a square between its own scale and the next; on the finest it is half size.
    """
    scales = np.linspace(0.2, 1.1, len(SSD_STRIDES) + 1) * np.sqrt(size[0] * size[1])
    extras = [scales[0] / 2, *np.sqrt(scales[1:-1] * scales[2:])]
    levels = []
    for stride, side, extra in zip(SSD_STRIDES, scales, extras, strict=False):
        shapes = [(extra, extra), *((side * r, side / r) for r in (1, 2**0.5, 0.5**0.5))]
        levels.append(Level(stride, [(w, h) for w, h in np.round(shapes, 1).tolist()]))
    return levels
