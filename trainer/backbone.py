"""MobileNetV4-Conv-Small in Keras, with timm's ImageNet weights."""

from typing import Any

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from keras import ops
from safetensors.numpy import load_file

from haulcam.arrays import Floats
from haulcam.errors import HaulcamError

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
CREDIT = f"Backbone: {REPOSITORY} (Ross Wightman, Apache-2.0), pretrained on ImageNet-1k"
MEAN, STD = np.array([0.485, 0.456, 0.406]) * 255, np.array([0.229, 0.224, 0.225]) * 255
KERNEL_RMS = 0.5
"""Stored kernels have this size. The larger it is, the slower the backbone learns."""


class FoldedConv(keras.layers.Layer):  # type: ignore[misc]
    """A pretrained convolution with its batch normalisation folded in.

    With no batch statistics to gather, a CPU trains twice as fast. Each filter is stored at
    one size and scaled back on use, so that one learning rate suits all of them.
    """

    def __init__(
        self, kernel: Floats, bias: Floats, stride: int, relu: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._stride, self._relu = stride, relu
        self._depthwise = kernel.shape[2] == 1
        gain = np.sqrt((kernel**2).mean(axis=(0, 1, 2), keepdims=True)) / KERNEL_RMS + 1e-12
        if self._depthwise:
            kernel, gain = kernel.swapaxes(2, 3), gain.swapaxes(2, 3)
        self._gain = gain.astype(np.float32)
        self.kernel = self.add_weight(shape=kernel.shape, initializer="zeros", name="kernel")
        self.bias = self.add_weight(shape=bias.shape, initializer="zeros", name="bias")
        self.kernel.assign(kernel / gain)
        self.bias.assign(bias)

    def call(self, x: Any) -> Any:
        convolve = ops.depthwise_conv if self._depthwise else ops.conv
        x = convolve(x, self.kernel * self._gain, self._stride, "same") + self.bias
        return ops.relu(x) if self._relu else x


def mobilenet_v4(pixels: Any) -> dict[int, Any]:
    """Features by stride (8, 16 and 32), from RGB values between 0 and 255."""
    weights = _download()

    def conv(x: Any, name: str, norm: str = "bn", stride: int = 1, relu: bool = True) -> Any:
        kernel, bias = _fold(weights, f"{name}.conv", f"{name}.{norm}")
        # The first layers find edges and colours, and are the dearest to train.
        return FoldedConv(kernel, bias, stride, relu, trainable=not name.startswith("blocks.0"))(x)

    def inverted_bottleneck(x: Any, name: str, stride: int) -> Any:
        y = x
        if f"{name}.dw_start.conv.weight" in weights:
            y = conv(y, f"{name}.dw_start", relu=False)
        y = conv(y, f"{name}.pw_exp")
        if f"{name}.dw_mid.conv.weight" in weights:
            y = conv(y, f"{name}.dw_mid", stride=stride)
        y = conv(y, f"{name}.pw_proj", relu=False)
        return x + y if stride == 1 else y

    # ImageNet's normalisation goes into the first layer, so that the unit feeds raw bytes.
    kernel, bias = _fold(weights, "conv_stem", "bn1")
    kernel = kernel / STD[:, None]
    bias = bias - np.einsum("hwio,i->o", kernel, MEAN)
    x = FoldedConv(kernel, bias, 2, True, trainable=False)(pixels)
    for stage in (0, 1):
        x = conv(conv(x, f"blocks.{stage}.0", "bn1", stride=2), f"blocks.{stage}.1", "bn1")
    features = {8: x}
    for stage, stride in ((2, 16), (3, 32)):
        for block in range(6):
            x = inverted_bottleneck(x, f"blocks.{stage}.{block}", 2 if block == 0 else 1)
        features[stride] = x
    return features


def _download() -> dict[str, Floats]:
    try:
        return load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise HaulcamError(
            f"cannot download {REPOSITORY} from huggingface.co; the first training needs a network"
        ) from error


def _fold(weights: dict[str, Floats], conv: str, norm: str) -> tuple[Floats, Floats]:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale, bias
