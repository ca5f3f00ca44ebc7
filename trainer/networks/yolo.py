"""YOLOv3-tiny and YOLOv4-tiny, layer for layer as in Darknet's configuration files."""

from functools import partial
from typing import Any

from keras import layers, ops

from trainer.design import Design
from trainer.networks import blocks
from trainer.networks.blocks import FIRST_LOGIT, doubled, head, listed, probability


def predict(pixels: Any, design: Design) -> dict[str, Any]:
    activation = ops.relu if design.edge_tpu else partial(ops.leaky_relu, negative_slope=0.1)
    conv = partial(blocks.conv, activation=activation)
    fine, coarse = (_v4_body if design.arch == "yolov4-tiny" else _v3_body)(pixels, conv)
    coarse = conv(coarse, 256, 1)
    fine = ops.concatenate([doubled(conv(coarse, 128, 1), "nearest"), fine], axis=-1)
    grids = conv(fine, 256, 3), conv(coarse, 512, 3)
    anchors, classes = len(design.levels[0].sizes), len(design.classes)

    def heads(values: int, bias: float) -> Any:
        # Darknet has one last layer; in int8, boxes and scores each need a scale of their own.
        return listed([head(grid, anchors * values, bias) for grid in grids], values)

    objectness, kind = probability(heads(1, FIRST_LOGIT)), probability(heads(classes, 1.0))
    return {"boxes": heads(4, 0.0), "scores": layers.Multiply(dtype="float32")([objectness, kind])}


def _v3_body(x: Any, conv: Any) -> tuple[Any, Any]:
    for channels in (16, 32, 64, 128):
        x = layers.MaxPool2D()(conv(x, channels, 3))
    fine = conv(x, 256, 3)
    x = layers.MaxPool2D(2, 1, "same")(conv(layers.MaxPool2D()(fine), 512, 3))
    return fine, conv(x, 1024, 3)


def _v4_body(x: Any, conv: Any) -> tuple[Any, Any]:
    x = conv(conv(x, 32, 3, 2), 64, 3, 2)
    for channels in (64, 128, 256):
        whole = conv(x, channels, 3)
        first = conv(whole[..., channels // 2 :], channels // 2, 3)
        joined = ops.concatenate([conv(first, channels // 2, 3), first], axis=-1)
        fine = conv(joined, channels, 1)
        x = layers.MaxPool2D()(ops.concatenate([whole, fine], axis=-1))
    return fine, conv(x, 512, 3)
