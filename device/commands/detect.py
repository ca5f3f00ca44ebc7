"""`haulcam detect`."""

from pathlib import Path
from typing import Any

import click

from device.commands.options import model_option
from device.detector import Detector
from device.examiner import Examiner
from device.frame import Frame
from device.nets.portrait import portray
from device.photograph import Photograph
from device.pictures import find_pictures
from haulcam import bundle
from haulcam.arrays import Floats
from haulcam.errors import HaulcamError
from haulcam.options import PATH, SCORE, json_option, print_json


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@model_option
@click.option("--min-score", type=SCORE, help="Default: the model's threshold.")
@json_option
def detect(paths: tuple[Path, ...], model: str, min_score: float | None, as_json: bool) -> None:
    """Find animals or holes in pictures, or in every picture below a folder.

    A picture that cannot be read is reported and passed over, and the exit status is 1.
    """
    pictures = [picture for path in paths for picture in _pictures(path)]
    loaded = bundle.load(model)
    detector, examiner = Detector.from_bundle(loaded), Examiner(loaded)
    details = _hole if loaded.manifest.profile == "net" else _details
    failed = False
    for picture in pictures:
        try:
            frame = Photograph(picture)
            found = detector.detect(frame, min_score)
        except (HaulcamError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            failed = True
            continue
        names = [detector.manifest.classes[number] for number in found.class_id]
        rows = list(zip(names, found.score.tolist(), found.xyxy.round(1).tolist(), strict=True))
        shown = click.format_filename(picture)
        if as_json:
            boxes = [{"class": name, "score": round(s, 4), "box": box} for name, s, box in rows]
            for one, name, xyxy in zip(boxes, names, found.xyxy, strict=True):
                one |= details(examiner, frame, xyxy, name)
            print_json({"image": shown, "detections": boxes})
        else:
            summary = ", ".join(f"{name} {score:.2f}" for name, score, _ in rows)
            click.echo(f"{shown}: {summary or 'nothing'}")
    if failed:
        raise SystemExit(1)


def _details(examiner: Examiner, frame: Frame, xyxy: Floats, name: str) -> dict[str, Any]:
    """What the bundle's second stages add, if it has any for this class."""
    if not examiner.applies(name):
        return {}
    reading = examiner.examine(frame, xyxy, name)
    values = {key: answer.value for key, answer in examiner.attributes([reading]).items()}
    return reading.to_json() | ({"attributes": values} if values else {})


def _hole(examiner: Examiner, frame: Frame, xyxy: Floats, name: str) -> dict[str, Any]:
    portrait = portray(frame, xyxy, name, examiner)
    outline, meshes = portrait.outline.astype(float).round(1).tolist(), portrait.meshes
    return {"outline": outline, "meshes": meshes and round(meshes, 1)}


def _pictures(path: Path) -> list[Path]:
    if not path.exists():
        raise HaulcamError(f"{path}: no such file or folder")
    if pictures := find_pictures(path) if path.is_dir() else [path]:
        return pictures
    raise HaulcamError(f"{path}: no pictures in this folder")
