"""Data sets in every format, and what must hold when one of their files is damaged."""

import base64

import cv2
import msgspec
import numpy as np
from pycocotools.mask import encode

from tests.limits.mangling import mangle_bytes, mangle_text
from tests.trainer import label_files as files
from trainer.formats import inspect_dataset

OUTLINED = files.Animal("crab", (8, 5, 40, 30), [[8, 5], [40, 5], [8, 30]])
POSED = files.Animal("crab", (8, 5, 40, 30), points={"eye": [9, 9], "tail": None})


def cvat_video(root, _):
    files.picture(root / "images/frame_000001.jpg")
    files.put(
        root / "annotations.xml",
        """<annotations><original_size><width>80</width><height>50</height></original_size>
        <track label="crab"><box frame="1" xtl="10" ytl="20" xbr="30" ybr="30" rotation="9">
        <attribute name="sex">male</attribute></box>
        <mask frame="1" left="50" top="10" width="4" height="2" rle="1, 3, 1, 3"/>
        <skeleton frame="1"><points label="eye" points="12,22"/></skeleton>
        <ellipse frame="1" cx="60" cy="40" rx="8" ry="4"/></track></annotations>""",
    )


def labelme_mask(root, _):
    png = base64.b64encode(cv2.imencode(".png", np.eye(4, dtype=np.uint8))[1]).decode()
    shapes = [files.shape("crab", kind, [[0, 0], [3, 3]], mask=png) for kind in ("mask", "circle")]
    files.put(root / "a.json", files.labelme_file("a", shapes, (4, 4), imageData=png))


def coco_mask(root, _):
    content = files.coco_file({"train/a": [OUTLINED]}, "train")
    counts = encode(np.asfortranarray(np.pad(np.ones((5, 5), np.uint8), ((5, 40), (5, 70)))))
    runs = {"counts": counts["counts"].decode(), "size": [50, 80]}
    content["annotations"][0].update(segmentation=runs, bbox=None, attributes={"sex": "male"})
    files.picture(root / "a.jpg")
    files.put(root / "a.json", content)


def write_sets(root):
    writers = *files.WRITERS, cvat_video, labelme_mask, coco_mask
    sets = [(write, files.SHOTS) for write in writers]
    sets += [(w, {"train/a": [one]}) for w in files.WITH_DETAIL for one in (OUTLINED, POSED)]
    for number, (write, shots) in enumerate(sets):
        write(root / str(number), shots)
    return [root / str(number) for number in range(len(sets))]


def labels(folder):
    """A damaged data set gives sound samples, and names its faults."""
    sets = write_sets(folder)

    def attempt(rng):
        root = rng.choice(sets)
        pictures = sorted(root.rglob("*.jpg")) if rng.random() < 0.1 else []
        path = rng.choice(pictures or files.label_files(root))
        original = path.read_bytes()
        path.write_bytes((mangle_bytes if pictures else mangle_text)(original, rng))
        try:
            _, dataset, problems = inspect_dataset(root)
        finally:
            path.write_bytes(original)
        msgspec.json.encode([dataset.classes, dataset.keypoint_names, problems.faults])
        for sample in (sample for samples in dataset.splits.values() for sample in samples):
            low, high = sample.xyxy[:, :2], sample.xyxy[:, 2:]
            assert ((low >= 0) & (low < high) & (high <= 1)).all()
            assert all(0 <= number < len(dataset.classes) for number in sample.class_id)
            assert len(sample.details) in (0, len(sample.xyxy))
            assert all(np.isfinite(part).all() for one in sample.details for part in one.outline)

    return attempt
