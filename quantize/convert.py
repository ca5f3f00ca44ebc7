"""Turning a Keras model into full-integer TFLite."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from device.runtime import open_model, silenced_output
from haulcam.arrays import Floats, Pixels


def to_int8(model: keras.Model, pictures: Sequence[Pixels]) -> bytes:
    """Convert a model of RGB values from 0 to 255, calibrating its ranges on `pictures`."""

    def calibration() -> Iterator[list[Floats]]:
        for picture in pictures:
            batch = picture[None].astype(np.float32)
            # With both extremes present the input's scale is exactly 1: bytes go in as they are.
            batch[0, 0, :2] = [[0], [255]]
            yield [batch]

    pixels = keras.Input(batch_shape=(1, *model.input.shape[1:]), name="pixels")
    with silenced_output(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(pixels, model(pixels)))
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = calibration
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.int8
        converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def tensor_names(content: bytes) -> dict[str, str]:
    """The name that the converter gave to each of the Keras model's outputs."""
    outputs = open_model(content).get_signature_runner().get_output_details()
    return {name: output["name"] for name, output in outputs.items()}
