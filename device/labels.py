"""Writing pictures and their boxes as a YOLO-form data set."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from device.pictures import encode_jpeg, size_of
from haulcam.arrays import Floats, Pixels
from haulcam.detections import Detections
from haulcam.errors import HaulcamError


class LabelWriter:
    """Fills a new folder. Without `classes` it holds pictures alone, ready for labelling."""

    def __init__(self, folder: Path, classes: list[str] | None) -> None:
        if folder.exists() and any(folder.iterdir()):
            raise HaulcamError(f"{folder} is not empty; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        if classes:
            names = json.dumps(classes, ensure_ascii=False)
            (folder / "data.yaml").write_text(f"train: images\nnames: {names}\n", "utf-8")

    def write(self, name: str, rgb: Pixels, boxes: Detections | None) -> None:
        """Add one picture; `name` may include a subfolder."""
        self._put(f"images/{name}.jpg", encode_jpeg(rgb, 92))
        if boxes is not None:
            low, high = np.hsplit(boxes.xyxy / (size_of(rgb) * 2), 2)
            rows = zip(boxes.class_id, np.hstack([(low + high) / 2, high - low]), strict=True)
            lines = (f"{c} {x:.5f} {y:.5f} {w:.5f} {h:.5f}\n" for c, (x, y, w, h) in rows)
            self._put(f"labels/{name}.txt", "".join(lines).encode())

    def write_outlined(self, name: str, rgb: Pixels, outlines: Sequence[Floats]) -> None:
        """Add one picture, with a polygon of pixels round each object of the first class."""
        self.write(name, rgb, None)
        rows = ((outline / size_of(rgb)).ravel() for outline in outlines)
        lines = (f"0 {' '.join(f'{value:.4f}' for value in row)}\n" for row in rows)
        self._put(f"labels/{name}.txt", "".join(lines).encode())

    def _put(self, name: str, content: bytes) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
