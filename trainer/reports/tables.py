"""An evaluation's tables as rows of text, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from trainer.box_scores import Scores
from trainer.evaluation import Evaluation
from trainer.reports.text import Table

SCORES = ["mAP50", "mAP75", "mAP50-95", "Precision", "Recall", "F1", "Mean IoU"]


def model_table(evaluations: Sequence[Evaluation]) -> Table:
    rows = [["Model", "Input", *SCORES, "FPS", "BFLOPS", "MB"]]
    for one in evaluations:
        size = f"{one.manifest.input.width}x{one.manifest.input.height}"
        cost = f"{one.fps:.{0 if one.fps >= 10 else 1}f}", f"{one.bflops:.2f}", f"{one.size_mb:.2f}"
        rows.append([one.model, size, *_cells(one.scores), *cost])
    return rows


def class_table(evaluation: Evaluation) -> Table:
    each = evaluation.scores.classes.items()
    rows = [[name, str(scores.objects), *_cells(scores)] for name, scores in each]
    return [["Class", "Objects", *SCORES], *rows]


def extra_tables(evaluation: Evaluation) -> list[Table]:
    return subject_tables(evaluation.extras)


def subject_tables(scores: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    extras = msgspec.to_builtins(scores).items()
    return [[[subject.capitalize(), ""], *_flattened(values)] for subject, values in extras]


def _cells(s: Scores) -> list[str]:
    return [f"{n:.1f}" for n in (s.map50, s.map75, s.map, s.precision, s.recall, s.f1, s.mean_iou)]


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}: ")
        else:
            yield [prefix + name.replace("_", " "), "-" if value is None else str(value)]
