"""Animals of known length, and real int8 stages of one operation each that can read them.

A rod is red, with a green spot if it is female and a blue one if it is male.
"""

import cv2
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from device.calibration.fit import Ruler, fit_rulers
from device.simulator import props
from device.simulator.animals import crab
from device.simulator.scene import Actor, Scene
from haulcam import bundle
from haulcam.stages import Attribute, Outline
from tests.device.scenes import SIZE

HALF_MM = fit_rulers([Ruler(20, 100, 620, 100, 300)], SIZE).calibration
"""Half a millimetre to the pixel."""
SPOTS = {"female": (200, 250, 0), "male": (200, 0, 250), None: (200, 40, 40)}


def rod(marks, length=240, sex="female", species="crab"):
    sprite = np.zeros((80, 240, 4), np.uint8)
    cv2.ellipse(sprite, (120, 40), (119, 39), 0, 0, 360, (200, 40, 40, 255), -1)
    cv2.circle(sprite, (120, 40), 14, (*SPOTS[sex], 255), -1)
    return Actor(sprite, length, np.array(marks, float), species)


def laid(start_s, end_s, x=320, y=170, angle=20, **others):
    """A rod that slides in from above, lies still, and slides out the same way."""
    marks = [(start_s, x, -150), (start_s + 0.4, x, y), (end_s - 0.4, x, y), (end_s, x, -150)]
    return rod([(*mark, angle) for mark in marks], **others)


def marked_crab():
    """A sprite that the starter takes for a crab, with a rod of 0.4 of its length on its back."""
    sprite = crab(np.random.default_rng(0))
    sprite[..., :3] = sprite[..., :3] // 2 + sprite[..., 1:2] // 2
    centre, reach = (sprite.shape[1] // 2, len(sprite) // 2), max(sprite.shape) // 5
    cv2.ellipse(sprite, centre, (reach // 3, reach), 0, 0, 360, (230, 30, 30, 255), -1)
    return sprite


def hand(start_s, end_s, x=320, y=330):
    """It comes from below, and lies across the middle of the table."""
    marks = [(start_s, x, 620), (start_s + 0.3, x, y), (end_s - 0.3, x, y), (end_s, x, 620)]
    return Actor(props.hand(np.random.default_rng(1)), 400, np.array([(*m, 90) for m in marks]))


def grey_table(*actors, duration_s, fps=10):
    board = props.board(np.random.default_rng(3), SIZE)
    grey = np.repeat(cv2.cvtColor(board, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2)
    return Scene(3, fps, ["crab", "lobster"], grey, list(actors), duration_s)


def measuring_bundle():
    """The starter's detector. Of its crabs, whatever is red is outlined, and a spot is sexed."""
    spot = np.zeros((2, 16, 16, 3), np.int8)
    spot[:, 7:9, 7:9] = np.array([(0, 10, -10), (0, -10, 10)])[:, None, None]
    redness = np.array([(100, -50, -50), (0, 0, 0)], np.int8).reshape(2, 1, 1, 3)
    files = {
        "outline.tflite": _model("CONV_2D", redness, [-6000, -2000], 64, (1, 64, 64, 2)),
        "sex.tflite": _model("FULLY_CONNECTED", spot.reshape(2, -1), [0, 0], 16, (1, 2)),
    }
    shared = {"margin": 0.1, "classes": ["crab"], "least_confidence": 0.8}
    stages = [
        Outline(file="outline.tflite", side=64, **shared),
        Attribute(file="sex.tflite", side=16, name="sex", values=["female", "male"], **shared),
    ]
    starter = bundle.load("crustaceans")
    return bundle.Bundle.pack(replace(starter.manifest, stages=stages), starter.files | files)


def _model(operation, weights, biases, side, shape):
    step = 0.002 if operation == "CONV_2D" else 0.0006
    graph, model = schema.SubGraphT(), schema.ModelT()
    graph.tensors, model.buffers = [], [schema.BufferT()]
    for values, scale, zero in (
        ((1, side, side, 3), 1, -128), (weights, step, 0), (np.int32(biases), step, 0),
        (shape, 0.1, 0),
    ):  # fmt: skip
        tensor = schema.TensorT()
        tensor.shape, tensor.type = values, schema.TensorType.INT8
        if isinstance(values, np.ndarray):
            tensor.shape, tensor.buffer = values.shape, len(model.buffers)
            tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = values.ravel().view(np.uint8)
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [zero]
        graph.tensors.append(tensor)
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, operation)
    operator.inputs, operator.outputs = [0, 1, 2], [3]
    if operation == "CONV_2D":
        operator.builtinOptionsType = schema.BuiltinOptions.Conv2DOptions
        operator.builtinOptions = options = schema.Conv2DOptionsT()
        options.strideW = options.strideH = 1
    graph.inputs, graph.outputs, graph.operators = [0], [3], [operator]
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
