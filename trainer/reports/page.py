"""The evaluation report: one HTML file that needs nothing beside it."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from device.pictures import encode_jpeg
from haulcam.files import write_atomically
from trainer.evaluation import Evaluation
from trainer.mistakes import NOTHING, Pairing
from trainer.reports import plots, tables
from trainer.reports.tile import Tile

WORST_PICTURES = 12
MOST_NAMED = 12
"""With more mistakes than this in a picture, their names would hide it."""
COLOURS = {"right": "#13a07a", "missed": "#1673b8", "false": "#c4200e", "wrong class": "#a8509a"}


class Mistake(NamedTuple):
    path: Path
    source: str
    counts: dict[str, int]


def write_report(evaluations: Sequence[Evaluation], data: Path, path: Path) -> None:
    loader = jinja2.PackageLoader("trainer.reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["source"] = _source
    page = environment.get_template("evaluation.html").render(
        evaluations=evaluations, data=data, tables=tables, plots=plots, worst=_worst, key=COLOURS
    )
    write_atomically(path, page.encode(errors="replace"))


def _worst(evaluation: Evaluation) -> list[Mistake]:
    ranked = sorted(evaluation.pairings, key=lambda one: one.badness, reverse=True)
    classes = evaluation.manifest.classes
    return [_drawn(one, classes) for one in ranked[:WORST_PICTURES] if one.badness[0]]


def _drawn(pairing: Pairing, classes: list[str]) -> Mistake:
    sample, found = pairing.sample, pairing.found
    tile = Tile(sample.path, (480, 400))
    marks = [
        ("missed", sample.xyxy[row], classes[sample.class_id[row]])
        for row in np.flatnonzero(pairing.missed)
    ]
    for xyxy, claimed, score, true in zip(
        found.xyxy, found.class_id, found.score, pairing.true_class, strict=True
    ):
        text = f"{classes[claimed]} {score:.2f}"
        if true == claimed:
            tile.box(xyxy, COLOURS["right"], 1)
        elif true == NOTHING:
            marks.append(("false", xyxy, text))
        else:
            marks.append(("wrong class", xyxy, f"{text}, labelled {classes[true]}"))
    for kind, xyxy, _ in marks:
        tile.box(xyxy, COLOURS[kind], 3 if len(marks) <= MOST_NAMED else 2)
    for kind, xyxy, text in marks if len(marks) <= MOST_NAMED else []:
        tile.name(xyxy, text, COLOURS[kind], below=kind == "missed")
    kinds = [kind for kind, _, _ in marks]
    source = _address("jpeg", encode_jpeg(np.asarray(tile.image)))
    return Mistake(sample.path, source, {kind: kinds.count(kind) for kind in kinds})


def _source(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return _address("svg+xml", buffer.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
