"""Running a Keras network as a unit runs an int8 one."""

from typing import Any

import keras
import numpy as np

from haulcam.arrays import Pixels


def run_float(model: keras.Model, rgb: Pixels) -> Any:
    """The outputs for one picture, without the batch axis."""
    # On AVX2, oneDNN takes hundreds of times longer over a batch of one than over two.
    outputs = model.predict_on_batch(np.stack([rgb, rgb]).astype(np.float32))
    return keras.tree.map_structure(lambda batch: batch[0], outputs)
