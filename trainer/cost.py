"""What a bundle costs to run: time, arithmetic and space."""

import math
import statistics
import time
from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from device.detector import Detector
from device.frame import RgbFrame
from device.pictures import read_picture
from trainer.dataset import Sample

TIMED_PICTURES = 16
ROUNDS = 3


def frames_per_second(detectors: Sequence[Detector], samples: Sequence[Sample]) -> list[float]:
    """Pictures per second of CPU time on one core, from decoded pixels to final boxes.

    The detectors take turns on each picture, so a busy machine slows them all alike.
    """
    times: list[list[float]] = [[] for _ in detectors]
    for sample in samples[:: math.ceil(len(samples) / TIMED_PICTURES)]:
        frame = RgbFrame(read_picture(sample.path))
        for detector, taken in zip(detectors, times, strict=True):
            detector.detect(frame)  # brings its weights back into the cache
            start = time.process_time()
            for _ in range(ROUNDS):
                detector.detect(frame)
            taken.append((time.process_time() - start) / ROUNDS)
    return [round(1 / max(statistics.median(taken), 1e-6), 1) for taken in times]


def count_bflops(content: bytes) -> float:
    """Billions of operations in one pass of a TFLite model.

    As in Darknet, a multiply-add is two, and only layers with weights count.
    """
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, kinds = model.subgraphs[0], schema.BuiltinOperator
    total = 0
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        kind = max(code.builtinCode, code.deprecatedBuiltinCode)
        if kind in (kinds.CONV_2D, kinds.DEPTHWISE_CONV_2D, kinds.FULLY_CONNECTED):
            weights = graph.tensors[operator.inputs[1]].shape
            places = graph.tensors[operator.outputs[0]].shape[:-1]
            total += 2 * math.prod(map(int, (*weights, *places)))
    return round(total / 1e9, 4)
