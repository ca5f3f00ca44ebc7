"""Labels of drawn animals in COCO form, which holds outlines, keypoints and attributes at once."""

from pathlib import Path
from typing import Any

import msgspec

from device.pictures import size_of
from device.simulator.animals import LANDMARKS
from device.simulator.canvas import Anatomy
from haulcam.arrays import Pixels
from haulcam.detections import Detections


class Annotations:
    """Gathers the labels of pictures that are written elsewhere."""

    def __init__(self) -> None:
        self._images: list[dict[str, Any]] = []
        self._objects: list[dict[str, Any]] = []

    def add(self, file: str, rgb: Pixels, boxes: Detections, anatomies: list[Anatomy]) -> None:
        image, (width, height) = len(self._images) + 1, size_of(rgb)
        self._images.append({"id": image, "file_name": file, "width": width, "height": height})
        for box, class_id, anatomy in zip(boxes.xyxy, boxes.class_id, anatomies, strict=True):
            left, top, right, bottom = box.round(1).tolist()
            points = {name: [*xy.round(1).tolist(), 2] for name, xy in anatomy.points.items()}
            outlines = [] if anatomy.outline is None else [anatomy.outline]
            self._objects.append({
                "id": len(self._objects) + 1, "image_id": image, "category_id": int(class_id) + 1,
                "bbox": [left, top, right - left, bottom - top], "iscrowd": 0,
                "segmentation": [outline.round(1).ravel().tolist() for outline in outlines],
                "keypoints": [n for name in LANDMARKS for n in points.get(name, (0, 0, 0))],
                "attributes": anatomy.attributes,
            })  # fmt: skip

    def write(self, path: Path, classes: list[str]) -> None:
        kinds = [{"id": n, "name": c, "keypoints": LANDMARKS} for n, c in enumerate(classes, 1)]
        content = {"images": self._images, "annotations": self._objects, "categories": kinds}
        path.write_bytes(msgspec.json.encode(content))
