"""Building the detector that a design names."""

import keras

from haulcam import bundle
from haulcam.arrays import Size
from trainer.design import Design
from trainer.networks import default, mobilenets, ssd, yolo
from trainer.networks.revival import revive


def build(design: Design, size: Size | None = None) -> keras.Model:
    """A network with outputs `boxes` and `scores`. Its weights suit any input `size`."""
    width, height = size or design.size
    pixels = keras.Input((height, width, 3), name="pixels")
    if design.start:
        outputs = revive(bundle.load(design.start), pixels, design.classes)
    else:
        family = {"default": default, "yolov4": yolo, "yolov3": yolo, "ssd": ssd}
        outputs = family[design.arch.partition("-")[0]].predict(pixels, design)
    return keras.Model(pixels, outputs)


def credits(design: Design) -> list[str]:
    """Where the weights that training starts from came from."""
    if design.start:
        return bundle.load(design.start).manifest.credits
    if design.arch.startswith("yolo"):
        return []
    return [mobilenets.credit(mobilenets.V4 if design.arch == "default" else ssd.weights(design))]
