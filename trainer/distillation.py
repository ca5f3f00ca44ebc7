"""Teaching a new network what a trained one sees, in place of pretrained weights.

A label says a few numbers about a picture. The teacher's features say thousands, so a network
that starts from nothing learns from far fewer pictures.
"""

from typing import Any

import keras
from keras import layers, ops

from haulcam.bundle import Bundle
from trainer.networks.blocks import head
from trainer.networks.revival import features

WEIGHT = 4.0


class Imitation(layers.Layer):  # type: ignore[misc]
    """Adds to the loss the distance between a guess and the teacher's standardised features."""

    def call(self, guess: Any, seen: Any) -> Any:
        mean, variance = ops.moments(seen, axes=[0, 1, 2])
        target = ops.stop_gradient((seen - mean) * ops.rsqrt(variance + 1e-3))
        distance = ops.mean(ops.square(guess - target))
        self.add_loss(WEIGHT * distance)
        return distance


def with_teacher(student: keras.Model, teacher: Bundle) -> keras.Model:
    """`student`, whose last normalised layer at each stride also has to predict the teacher's."""
    pixels = keras.Input(student.input.shape[1:])
    frozen = keras.Model(pixels, {str(k): x for k, x in features(teacher, pixels).items()})
    frozen.trainable = False
    height = student.input.shape[1]
    deepest = {
        str(height // layer.output.shape[1]): layer.output
        for layer in student.layers
        if isinstance(layer, layers.BatchNormalization)
    }
    distances = {
        stride: Imitation(dtype="float32")(head(ops.relu(deepest[stride]), seen.shape[-1]), seen)
        for stride, seen in frozen(student.input).items()
        if stride in deepest
    }
    return keras.Model(student.input, student.output | distances)
