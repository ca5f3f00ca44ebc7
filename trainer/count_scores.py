"""Scoring counts against truth, by the trawl paper's temporal IoU (see docs/counting.md)."""

from collections.abc import Sequence
from pathlib import Path

import lap
import numpy as np
from msgspec import Struct

from trainer.truth import Visit


class CountScore(Struct):
    """For one class. `error` is counted less true."""

    true: int
    counted: int
    error: int
    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, true: int, counted: int, matched: int) -> "CountScore":
        precision = matched / counted if counted else 1.0
        recall = matched / true if true else 1.0
        f = 2 * matched / (true + counted) if true + counted else 1.0
        return cls(true, counted, counted - true, *(round(x, 3) for x in (precision, recall, f)))


def matched_visits(truth: Sequence[Visit], counted: Sequence[Visit]) -> int:
    """How many pairs the assignment of greatest total IoU has; each must overlap in time."""
    if not truth or not counted:
        return 0
    a, b = np.array([v[1:] for v in truth])[:, None], np.array([v[1:] for v in counted])[None]
    early, late = np.minimum(a, b), np.maximum(a, b)
    iou = (early[..., 1] - late[..., 0] + 1) / (late[..., 1] - early[..., 0] + 1)
    _, partners, _ = lap.lapjv(np.where(iou > 0, 1 - iou, 2), extend_cost=True, cost_limit=1.0001)
    return int((partners >= 0).sum())


def score_counts(
    truth: Sequence[Visit], counted: Sequence[Visit], classes: list[str]
) -> dict[str, CountScore]:
    scores = {}
    for name in classes:
        true, found = ([v for v in visits if v.species == name] for visits in (truth, counted))
        scores[name] = CountScore.of(len(true), len(found), matched_visits(true, found))
    return scores


def plot_counts(
    truth: Sequence[Visit], counted: Sequence[Visit], classes: list[str], frames: int, path: Path
) -> None:
    """Draw each class's running count beside the true one."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for number, name in enumerate(classes):
        for visits, label, style in ((truth, "true", "--"), (counted, "counted", "-")):
            ends = sorted(visit.last_frame for visit in visits if visit.species == name)
            steps = [0, *ends, max([frames, *ends])], [*range(len(ends) + 1), len(ends)]
            text = f"{name}, {label}".replace("$", r"\$")
            axes.step(*steps, style, where="post", color=f"C{number}", label=text)
    axes.set(xlabel="Frame", ylabel="Animals so far")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    figure.savefig(path, dpi=120)
