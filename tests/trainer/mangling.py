"""Damaging a data set's files at random. `python -m tests.trainer.mangling SECONDS` fuzzes."""

import base64
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import cv2
import msgspec
import numpy as np
from pycocotools.mask import encode

from haulcam.errors import HaulcamError
from tests.trainer import label_files as files
from trainer.formats import inspect_dataset

ODD = [
    *b'null true [] {} "" 0 -1 1e308 -1e308 1e-320 1e999 nan inf 2 0.5'.split(),
    *b". .. / \\ ~ * : # , ;".split(),
    *(b"9" * 30, b"9" * 5000, b"[" * 3000, b"\0", b"\xff", b"\n", b"", b'"\\ud800"', b'"\\u0000"'),
    *(b"[[]]", b"[[1]]", b"[1, 2]", b'{"a": 1}', b"*a", b"&a", b"!!set", b"&#0;", b"x" * 300),
    *(
        b"mask",
        b"circle",
        b"point",
        b"skeleton",
        b"__ignore__",
        b"train",
        b"C:",
        b"//",
        "²".encode(),
    ),
    b'{"counts": "0`0n2", "size": [50, 80]}',
    b'{"counts": [0, 4000], "size": [50, 80]}',
    b'{"counts": [4000], "size": [50, 80]}',
]
PIECES = [re.compile(p) for p in (rb"[-\w.]+", rb'"[^"]*"', rb"\[[^][]*\]", rb".*\n", rb"(?s).")]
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


def mangle(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        if found := list(rng.choice(PIECES).finditer(content)):
            start, end = rng.choice(found).span()
            other = rng.choice(found)[0]
            content = content[:start] + rng.choice([rng.choice(ODD)] * 3 + [other]) + content[end:]
    return content


def try_one(sets, seed):
    """A damaged data set gives sound samples or one line of complaint, and nothing else."""
    rng = random.Random(seed)
    root = rng.choice(sets)
    pictures = sorted(root.rglob("*.jpg")) if rng.random() < 0.1 else []
    path = rng.choice(pictures or files.label_files(root))
    original = path.read_bytes()
    path.write_bytes(mangle(original, rng))
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            _, dataset, problems = inspect_dataset(root)
    except HaulcamError as error:
        assert "\n" not in str(error)
        return
    finally:
        path.write_bytes(original)
    msgspec.json.encode([dataset.classes, dataset.keypoint_names, problems.faults])
    for sample in (sample for samples in dataset.splits.values() for sample in samples):
        low, high = sample.xyxy[:, :2], sample.xyxy[:, 2:]
        assert ((low >= 0) & (low < high) & (high <= 1)).all()
        assert all(0 <= number < len(dataset.classes) for number in sample.class_id)
        assert len(sample.details) in (0, len(sample.xyxy))
        assert all(np.isfinite(part).all() for one in sample.details for part in one.outline)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sets, seen = write_sets(Path(folder)), set()
        for seed in range(first := random.randrange(10**9), 2 * 10**9):
            try:
                try_one(sets, seed)
            except Exception as error:
                if (place := traceback.extract_tb(error.__traceback__)[-1][:2]) not in seen:
                    seen.add(place)
                    print(f"Seed {seed}:", traceback.format_exc(-3)[-900:])
            if time.process_time() > float(sys.argv[1]):
                break
        print(f"{seed - first} data sets, {len(seen)} kinds of failure")
