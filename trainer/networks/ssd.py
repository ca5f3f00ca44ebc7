"""SSD on MobileNetV3, with the separable layers (SSDLite) that the two are published with."""

from typing import Any

from keras import layers, ops

from trainer.design import Design
from trainer.networks.blocks import FIRST_LOGIT, conv, head, listed, probability, separable
from trainer.networks.mobilenets import V3, mobilenet_v3

EXTRA_CHANNELS = (512, 256, 256, 128)


def weights(design: Design) -> str:
    """The repository of the pretrained backbone."""
    return V3[_kind(design)]


def predict(pixels: Any, design: Design) -> dict[str, Any]:
    grids = list(mobilenet_v3(pixels, *_kind(design)).values())
    for channels in EXTRA_CHANNELS:
        grids.append(separable(conv(grids[-1], channels // 2), channels, stride=2))
    anchors = len(design.levels[0].sizes)

    def heads(values: int, bias: float) -> Any:
        return listed([head(_depthwise(grid), anchors * values, bias) for grid in grids], values)

    return {"boxes": heads(4, 0.0), "scores": probability(heads(len(design.classes), FIRST_LOGIT))}


def _kind(design: Design) -> tuple[str, bool]:
    return design.arch.rpartition("-")[2], design.edge_tpu


def _depthwise(x: Any) -> Any:
    x = layers.DepthwiseConv2D(3, padding="same", use_bias=False)(x)
    return ops.relu6(layers.BatchNormalization(momentum=0.95)(x))
