"""The loss of every detector, with task-aligned assignment.

Each object takes the few predictions that already fit it best. Those learn its box, and a
score equal to how well they place it, so that the best box ranks first.
"""

from typing import Any

from keras import ops

from device.decoding import Grid, make_grid
from haulcam.arrays import Size
from haulcam.bundle import Anchors, Distances

PREDICTIONS_PER_OBJECT = 8
BOX_WEIGHT = 3.0
ANCHOR_FIT = 0.6
"""An anchor may take an object if it fits at least this well, relative to the best anchor."""


def detection_loss(
    decoding: Anchors | Distances, size: Size, truth: Any, outputs: dict[str, Any]
) -> Any:
    """The loss of one batch of pictures of `size`.

    `truth` is (batch, objects, 5): corners in pixels, then the class, which is -1 for padding.
    """
    *shape, classes = outputs["scores"].shape[1:]
    grid = make_grid(decoding, size, tuple(shape))
    raw = ops.reshape(ops.cast(outputs["boxes"], "float32"), (-1, len(grid.centres), 4))
    scores = ops.reshape(outputs["scores"], (-1, len(grid.centres), classes))
    boxes = grid.corners(ops.clip(raw, -6, 6), ops)
    labels = ops.cast(truth[..., 4:] == ops.arange(classes, dtype="float32"), "float32")

    owner, quality = _assign(
        truth[..., :4], labels, grid, ops.stop_gradient(boxes), ops.stop_gradient(scores)
    )
    target_scores = ops.einsum("bon,boc->bnc", quality, labels)
    target_boxes = ops.einsum("bon,bok->bnk", owner, truth[..., :4])
    # The root keeps an object that is still placed badly, often a small one, from being ignored.
    weight = ops.sum(quality / ops.sqrt(ops.max(quality, axis=-1, keepdims=True) + 1e-6), axis=1)

    score_loss = ops.sum(ops.binary_crossentropy(target_scores, scores))
    box_loss = ops.sum(weight * (1 - _overlaps(boxes, target_boxes)[1]))
    return (score_loss + BOX_WEIGHT * box_loss) / ops.maximum(ops.sum(weight), 8.0)


def _assign(corners: Any, labels: Any, grid: Grid, boxes: Any, scores: Any) -> tuple[Any, Any]:
    """For (batch, object, prediction): whether it is the object's, and the score it should give."""
    corners = corners[:, :, None]
    eligible = ops.cast(_candidates(corners, grid), "float32") * ops.sum(labels, -1, keepdims=True)
    overlap = _overlaps(boxes[:, None], corners)[0]
    score = ops.einsum("bnc,boc->bon", scores, labels)
    fitness = eligible * (ops.sqrt(score) * ops.square(ops.square(overlap)) + 1e-9)
    cutoff = ops.top_k(fitness, PREDICTIONS_PER_OBJECT)[0][..., -1:]
    claim = eligible * ops.cast(fitness >= cutoff, "float32") * (overlap + 1e-6)
    winner = ops.one_hot(ops.argmax(claim, axis=1), ops.shape(claim)[1], axis=1)
    owner = winner * ops.cast(claim > 0, "float32")
    fitness = fitness * owner
    best_overlap = ops.maximum(ops.max(overlap * owner, axis=-1, keepdims=True), 0.1)
    return owner, fitness / (ops.max(fitness, axis=-1, keepdims=True) + 1e-12) * best_overlap


def _candidates(corners: Any, grid: Grid) -> Any:
    """Whether a prediction's cell lies in the object, and its anchor suits the object's shape."""
    left, top, right, bottom = ops.unstack(corners, axis=-1)
    width, height = right - left, bottom - top
    (x, y), (cell_width, cell_height) = grid.centres.T, grid.cells.T
    # An object smaller than a cell may hold no cell's centre, so it reaches a little further.
    inside = ops.logical_and(
        ops.abs((left + right) / 2 - x) <= ops.maximum(width / 2, 0.75 * cell_width),
        ops.abs((top + bottom) / 2 - y) <= ops.maximum(height / 2, 0.75 * cell_height),
    )
    if grid.anchors is None:
        return inside
    shared = ops.minimum(width, grid.anchors[:, 0]) * ops.minimum(height, grid.anchors[:, 1])
    fit = shared / (width * height + grid.anchors.prod(axis=1) - shared)
    return ops.logical_and(inside, fit >= ANCHOR_FIT * ops.max(fit, axis=-1, keepdims=True))


def _overlaps(a: Any, b: Any) -> tuple[Any, Any]:
    """IoU and generalised IoU of two sets of corners.

    Taken side by side, because broadcasting over a last axis of two is many times slower.
    """
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = ops.unstack(a, axis=-1), ops.unstack(b, axis=-1)

    def area(x1: Any, y1: Any, x2: Any, y2: Any) -> Any:
        return ops.relu(x2 - x1) * ops.relu(y2 - y1)

    low, high = ops.minimum, ops.maximum
    shared = area(high(ax1, bx1), high(ay1, by1), low(ax2, bx2), low(ay2, by2))
    union = area(ax1, ay1, ax2, ay2) + area(bx1, by1, bx2, by2) - shared + 1e-4
    hull = area(low(ax1, bx1), low(ay1, by1), high(ax2, bx2), high(ay2, by2)) + 1e-4
    return shared / union, shared / union - (hull - union) / hull
