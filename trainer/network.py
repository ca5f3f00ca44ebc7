"""The default detector: a pretrained backbone, a thin neck, and one grid of predictions."""

from typing import Any

import keras
from keras import layers

from haulcam.arrays import Floats, Pixels, Size
from trainer.backbone import mobilenet_v4

CHANNELS = {32: 128, 16: 96, 8: 64}


def build(size: Size, stride: int, classes: int) -> keras.Model:
    """A model whose outputs are `boxes` and `logits`, on a grid of `stride` pixels."""
    pixels = keras.Input((size[1], size[0], 3), name="pixels")
    features = mobilenet_v4(pixels)
    # Two wide filters at the coarsest level let a cell see an animal that fills the picture.
    x = features[32]
    for _ in range(2):
        x = x + _separable(x, CHANNELS[32], 5)
    for level in (16, 8)[: 1 if stride == 16 else 2]:
        # Bilinear, because nearest-neighbour converts to TILE, which the Edge TPU lacks.
        above = layers.UpSampling2D(interpolation="bilinear")(_pointwise(x, CHANNELS[level]))
        x = above + _pointwise(features[level], CHANNELS[level])
        x = _separable(x, CHANNELS[level], 5 if level == 16 else 3)
    small = keras.initializers.RandomNormal(stddev=0.01)

    def head(outputs: int, bias: float) -> Any:
        start = keras.initializers.Constant(bias)
        predict = layers.Conv2D(outputs, 1, kernel_initializer=small, bias_initializer=start)
        return predict(_separable(x, CHANNELS[stride], 3))

    return keras.Model(pixels, {"boxes": head(4, 1.5), "logits": head(classes, -4.0)})


class FloatNetwork:
    """A model's live weights, giving `boxes` and `scores` as a bundle's network does."""

    def __init__(self, model: keras.Model) -> None:
        scores = layers.Activation("sigmoid")(model.output["logits"])
        self.model = keras.Model(model.input, {"boxes": model.output["boxes"], "scores": scores})

    def __call__(self, rgb: Pixels) -> tuple[Floats, Floats]:
        outputs = self.model.predict_on_batch(rgb[None].astype("float32"))
        return outputs["boxes"][0], outputs["scores"][0]


def _pointwise(x: Any, channels: int) -> Any:
    x = layers.Conv2D(channels, 1, use_bias=False)(x)
    return layers.ReLU(6)(layers.BatchNormalization(momentum=0.97)(x))


def _separable(x: Any, channels: int, kernel: int) -> Any:
    return _pointwise(layers.DepthwiseConv2D(kernel, padding="same", use_bias=False)(x), channels)
