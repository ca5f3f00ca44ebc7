"""The detector's loss, with task-aligned assignment.

Each object takes the few cells that already predict it best. Those cells learn its box, and a
score equal to how well they place it, so that the best box ranks first.
"""

from typing import Any

import numpy as np
from keras import ops

CELLS_PER_OBJECT = 8
BOX_WEIGHT = 3.0


def detection_loss(truth: Any, predicted: Any) -> Any:
    """The loss of one batch.

    `truth` is (batch, objects, 5): corners in cells, then the class, which is -1 for padding.
    `predicted` is (batch, rows, columns, 4 + classes): the box outputs, then the logits.
    """
    _, rows, columns, channels = predicted.shape
    centres = (np.mgrid[:rows, :columns][::-1].reshape(2, -1).T + 0.5).astype(np.float32)
    flat = ops.reshape(predicted, (-1, rows * columns, channels))
    reach, logits = ops.sinh(ops.clip(flat[..., :4], -3, 6)), flat[..., 4:]
    boxes = ops.concatenate([centres - reach[..., :2], centres + reach[..., 2:]], axis=-1)
    labels = ops.cast(truth[..., 4:] == ops.arange(channels - 4, dtype="float32"), "float32")

    owner, quality = _assign(
        truth[..., :4], labels, centres, ops.stop_gradient(boxes), ops.stop_gradient(logits)
    )
    target_scores = ops.einsum("bon,boc->bnc", quality, labels)
    target_boxes = ops.einsum("bon,bok->bnk", owner, truth[..., :4])
    # The root keeps an object that is still placed badly, often a small one, from being ignored.
    weight = ops.sum(quality / ops.sqrt(ops.max(quality, axis=-1, keepdims=True) + 1e-6), axis=1)

    score_loss = ops.sum(ops.binary_crossentropy(target_scores, logits, from_logits=True))
    box_loss = ops.sum(weight * (1 - _overlaps(boxes, target_boxes)[1]))
    return (score_loss + BOX_WEIGHT * box_loss) / ops.maximum(ops.sum(weight), 8.0)


def _assign(corners: Any, labels: Any, centres: Any, boxes: Any, logits: Any) -> tuple[Any, Any]:
    """For (batch, object, cell): whether the cell is the object's, and the score it should give."""
    corners = corners[:, :, None]
    middle, half = (corners[..., :2] + corners[..., 2:]) / 2, (corners[..., 2:] - corners[..., :2])
    # An object smaller than a cell may hold no cell's centre, so it reaches a little further.
    near = ops.all(ops.abs(centres - middle) <= ops.maximum(half / 2, 0.75), axis=-1)
    eligible = ops.cast(near, "float32") * ops.sum(labels, axis=-1, keepdims=True)
    overlap = _overlaps(boxes[:, None], corners)[0]
    score = ops.einsum("bnc,boc->bon", ops.sigmoid(logits), labels)
    fitness = eligible * (ops.sqrt(score) * overlap**4 + 1e-9)
    cutoff = ops.top_k(fitness, CELLS_PER_OBJECT)[0][..., -1:]
    claim = eligible * ops.cast(fitness >= cutoff, "float32") * (overlap + 1e-6)
    winner = ops.one_hot(ops.argmax(claim, axis=1), ops.shape(claim)[1], axis=1)
    owner = winner * ops.cast(claim > 0, "float32")
    fitness = fitness * owner
    best_overlap = ops.maximum(ops.max(overlap * owner, axis=-1, keepdims=True), 0.1)
    return owner, fitness / (ops.max(fitness, axis=-1, keepdims=True) + 1e-12) * best_overlap


def _overlaps(a: Any, b: Any) -> tuple[Any, Any]:
    """IoU and generalised IoU of two sets of corners."""

    def area(low: Any, high: Any) -> Any:
        sides = ops.relu(high - low)
        return sides[..., 0] * sides[..., 1]

    (a_low, a_high), (b_low, b_high) = ops.split(a, 2, axis=-1), ops.split(b, 2, axis=-1)
    shared = area(ops.maximum(a_low, b_low), ops.minimum(a_high, b_high))
    union = area(a_low, a_high) + area(b_low, b_high) - shared + 1e-6
    hull = area(ops.minimum(a_low, b_low), ops.maximum(a_high, b_high)) + 1e-6
    return shared / union, shared / union - (hull - union) / hull
