"""The detector on one thread, beside YOLO26n and YOLOv4-tiny.

Ours is timed from a 640x360 picture to finished boxes; the peers are timed for inference alone.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from benchmarks.timing import medians_ms
from device.detector import Detector
from device.frame import RgbFrame
from device.runtime import open_model
from device.simulator.scripts import table
from haulcam import bundle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo26n", type=Path, help="the ONNX file")
    parser.add_argument("yolov4_tiny", type=Path, help="the int8 TFLite file")
    parser.add_argument("--model", default=bundle.DEFAULT_MODEL)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector.from_bundle(bundle.load(arguments.model))
    frame = RgbFrame(table(0, 1).draw(30)[0])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(arguments.yolo26n, options)
    (entry,) = session.get_inputs()
    feed = {entry.name: np.random.default_rng(0).random(entry.shape, np.float32)}
    rivals = {
        "haulcam": lambda: detector.detect(frame),
        "YOLO26n": lambda: session.run(None, feed),
        "YOLOv4-tiny": open_model(arguments.yolov4_tiny.read_bytes()).invoke,
    }
    times = medians_ms(rivals, rounds=40)
    for name, ms in times.items():
        print(f"{name:12}{ms:7.2f} ms{ms / times['haulcam']:6.1f}x")


if __name__ == "__main__":
    main()
