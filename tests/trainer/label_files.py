"""One data set, written as each labelling tool would write it."""

import json
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image

SIZE = WIDTH, HEIGHT = 80, 50
CLASSES = ["crab", "lobster", "squat <lobster> & hümmer"]


class Animal(NamedTuple):
    """In pixels."""

    name: str
    box: tuple
    outline: list | None = None
    points: dict | None = None


SHOTS = {
    "train/a": [Animal("crab", (8, 5, 40, 30)), Animal("lobster", (40, 20, 72, 45))],
    "train/b": [],
    "test/c": [Animal("lobster", (16, 10, 48, 25))],
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    path.write_bytes(text.encode() if isinstance(text, str) else text)


def picture(path, size=SIZE, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(0, 255, (5, 8, 3), np.uint8)
    Image.fromarray(noise).resize(size).save(path)


def each(shots):
    for seed, (key, animals) in enumerate(shots.items()):
        yield *key.split("/"), animals, seed


def yolo_text(animals, classes=CLASSES):
    lines = []
    for one in animals:
        low, high = np.reshape(one.box, (2, 2)) / SIZE
        values = (np.divide(one.outline, SIZE).ravel() if one.outline else
                  [*(low + high) / 2, *(high - low)])  # fmt: skip
        for xy in (one.points or {}).values():
            values += [*np.divide(xy, SIZE), 2] if xy else [0, 0, 0]
        lines.append(" ".join([str(classes.index(one.name)), *(f"{v:.7g}" for v in values)]))
    return "".join(f"{line}\n" for line in lines)


def point_names(shots):
    return next((list(a.points) for animals in shots.values() for a in animals if a.points), [])


def ultralytics(root, shots):
    for split, name, animals, seed in each(shots):
        picture(root / f"images/{split}/{name}.jpg", seed=seed)
        put(root / f"labels/{split}/{name}.txt", yolo_text(animals))
    lines = ["path: /home/me/crabs", *{f"{s}: images/{s}": 0 for s, *_ in each(shots)}, "names:"]
    lines += [f"  {number}: {name}" for number, name in enumerate(CLASSES)]
    if points := point_names(shots):
        lines += [f"kpt_shape: [{len(points)}, 3]", f"kpt_names:\n  0: {points}"]
    put(root / "crabs.yaml", "\n".join(lines))


def roboflow(root, shots):
    for split, name, animals, seed in each(shots):
        folder = root / split.replace("val", "valid")
        picture(folder / f"images/{name}.jpg", seed=seed)
        put(folder / f"labels/{name}.txt", yolo_text(animals))
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    put(root / "data.yaml", f"{splits}\nnc: 3\nnames: {CLASSES}\n")


def darknet(root, shots):
    lists = {}
    for split, name, animals, seed in each(shots):
        picture(root / f"obj/{split}-{name}/{name}.jpg", seed=seed)
        put(root / f"obj/{split}-{name}/{name}.txt", yolo_text(animals))
        lists.setdefault(split, []).append(f"data/obj/{split}-{name}/{name}.jpg")
    for split, names in lists.items():
        put(root / f"{split}.txt", "\n".join(names))
    entries = "".join(f"{split.replace('val', 'valid')} = data/{split}.txt\n" for split in lists)
    put(root / "obj.data", f"classes = 3\n{entries}names = data/obj.names\nbackup = backup/\n")
    put(root / "obj.names", "\n".join(CLASSES))


def labelimg(root, shots):
    for split, name, animals, seed in each(shots):
        classes = CLASSES if split == "train" else CLASSES[::-1]
        picture(root / f"{split}/{name}.JPG", seed=seed)
        put(root / f"{split}/{name}.txt", yolo_text(animals, classes))
        put(root / f"{split}/classes.txt", "\n".join(classes) + "\n")


def coco_file(shots, split, size=SIZE):
    points = point_names(shots)
    categories = [{"id": 0, "name": "catch", "supercategory": "none"}] + [
        {"id": 7 * n + 3, "name": name, "supercategory": "catch", "keypoints": points}
        for n, name in enumerate(CLASSES)
    ]
    images, annotations = [], []
    for _, name, animals, seed in (row for row in each(shots) if row[0] == split):
        images.append({"id": seed, "file_name": f"{name}.jpg", "width": size[0], "height": size[1]})
        for one in animals:
            left, top, right, bottom = one.box
            annotations.append({
                "id": len(annotations), "image_id": seed, "iscrowd": 0,
                "category_id": 7 * CLASSES.index(one.name) + 3,
                "bbox": [left, top, right - left, bottom - top],
                "segmentation": [np.ravel(one.outline).tolist()] if one.outline else [],
                "keypoints": [v for xy in (one.points or {}).values()
                              for v in ((*xy, 2) if xy else (0, 0, 0))],
            })  # fmt: skip
    return {"categories": categories, "images": images, "annotations": annotations}


def coco(root, shots):
    for split, name, _, seed in each(shots):
        picture(root / f"{split}2017/{name}.jpg", seed=seed)
        put(root / f"annotations/instances_{split}2017.json", coco_file(shots, split))


def roboflow_coco(root, shots):
    for split, name, _, seed in each(shots):
        picture(root / f"{split}/{name}.jpg", seed=seed)
        put(root / f"{split}/_annotations.coco.json", coco_file(shots, split))


def voc_file(name, animals, size=SIZE):
    objects = "".join(
        f"<object><name>{escape(one.name)}</name><difficult>0</difficult><bndbox>"
        + "".join(f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), one.box,
                                                    strict=True))
        + "</bndbox></object>\n"
        for one in animals
    )  # fmt: skip
    return (
        f"<annotation>\n<filename>{name}.jpg</filename><path>C:\\me\\{name}.jpg</path>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"
    )


def voc(root, shots):
    for split, name, animals, seed in each(shots):
        picture(root / f"JPEGImages/{split}{name}.jpg", seed=seed)
        put(root / f"Annotations/{split}{name}.xml", voc_file(split + name, animals))
        own = [s + n for s, n, *_ in each(shots) if s == split]
        put(root / f"ImageSets/Main/{split}.txt", "\n".join(own))


def labelme_file(name, shapes, size=SIZE, **more):
    return {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": f"{name}.jpg",
            "imageData": None, "imageWidth": size[0], "imageHeight": size[1], **more}  # fmt: skip


def shape(label, kind, points, group=None, **more):
    return {"label": label, "points": points, "group_id": group, "shape_type": kind, **more}


def labelme(root, shots):
    for split, name, animals, seed in each(shots):
        shapes = []
        for n, one in enumerate(animals):
            drawn = ("polygon", one.outline) if one.outline else None
            shapes.append(shape(one.name, *(drawn or ("rectangle", [one.box[2:], one.box[:2]])), n))
            shapes += [shape(k, "point", [xy], n) for k, xy in (one.points or {}).items() if xy]
        picture(root / f"{split}/{name}.jpg", seed=seed)
        put(root / f"{split}/{name}.json", labelme_file(name, shapes))


def cvat(root, shots):
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<annotations>"]
    for split, name, animals, seed in each(shots):
        subset = {"train": "Train", "val": "Validation", "test": "Test"}[split]
        picture(root / f"images/{subset}/{name}.jpg", seed=seed)
        lines.append(f'<image name="{name}.jpg" subset="{subset}" width="80" height="50">')
        for n, one in enumerate(animals):
            common = f'label={quoteattr(one.name)} group_id="{n}"'
            if one.outline:
                points = ";".join(f"{x},{y}" for x, y in one.outline)
                lines.append(f'<polygon {common} points="{points}"/>')
            else:
                lines.append(
                    '<box {} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(common, *one.box)
                )
            lines += [f'<points label="{k}" group_id="{n}" points="{xy[0]},{xy[1]}"/>'
                      for k, xy in (one.points or {}).items() if xy]  # fmt: skip
        lines.append("</image>")
    put(root / "annotations.xml", "\n".join([*lines, "</annotations>"]))


def createml(root, shots):
    files = {}
    for split, name, animals, seed in each(shots):
        picture(root / f"{split}/{name}.jpg", seed=seed)
        boxes = [
            {"label": label, "coordinates": {"x": (a + c) / 2, "y": (b + d) / 2,
                                             "width": c - a, "height": d - b}}
            for label, (a, b, c, d), *_ in animals
        ]  # fmt: skip
        files.setdefault(split, []).append({"image": f"{name}.jpg", "annotations": boxes})
    for split, entries in files.items():
        put(root / f"{split}/_annotations.createml.json", entries)


WITH_DETAIL = [ultralytics, coco, roboflow_coco, labelme, cvat]
WRITERS = [*WITH_DETAIL, roboflow, darknet, labelimg, voc, createml]


def label_files(root):
    files = sorted(path for path in Path(root).rglob("*") if path.is_file())
    return [path for path in files if path.suffix.lower() != ".jpg"]


def as_shots(dataset):
    """What the writers take, from what was read."""

    def pixels(fractions):
        return (np.reshape(fractions, (-1, 2)) * SIZE).round(3).tolist()

    shots = {}
    for split, sample in ((k, s) for k, samples in dataset.splits.items() for s in samples):
        animals = shots[f"{split}/{sample.path.stem.removeprefix(split)}"] = []
        for row, number in enumerate(sample.class_id):
            one = Animal(
                dataset.classes[number], tuple(np.ravel(pixels(sample.xyxy[row])).tolist())
            )
            if sample.details and (outline := sample.details[row].outline):
                one = one._replace(outline=pixels(np.vstack(outline)))
            if sample.details and (points := sample.details[row].keypoints) is not None:
                pairs = zip(dataset.keypoint_names, pixels(points), strict=True)
                one = one._replace(points={k: None if np.isnan(xy[0]) else xy for k, xy in pairs})
            animals.append(one)
    return shots
