"""An evaluation's plots."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from trainer.box_scores import RECALLS
from trainer.evaluation import Evaluation
from trainer.reports.tile import COLOURS, colour_of


def precision_and_recall(evaluation: Evaluation) -> Figure:
    """Each class's curve, with a dot where the bundle's threshold puts it."""
    figure, axes = _axes((6.4, 4), "Recall (%)", "Precision (%)")
    lines, names = [], []
    for name, precisions in evaluation.precisions.items():
        number, scores = evaluation.manifest.classes.index(name), evaluation.scores.classes[name]
        style = ("-", "--", ":")[number // len(COLOURS) % 3]
        lines += axes.plot(100 * RECALLS, 100 * precisions, style, color=colour_of(number))
        axes.plot(scores.recall, scores.precision, "o", color=colour_of(number), mec="white")
        names.append(_literal(f"{name}  {scores.map50:.1f}"))
    axes.set(xlim=(0, 102), ylim=(-1, 102))
    figure.legend(lines, names, title="AP50", loc="outside right upper", frameon=False)
    return figure


def speed_and_accuracy(evaluations: Sequence[Evaluation]) -> Figure:
    figure, axes = _axes((8.5, 4.2), "Pictures a second, on one core", "mAP50 (%)")
    dots, names = [], []
    stems = [Path(one.model).stem for one in evaluations]
    for number, (one, stem) in enumerate(zip(evaluations, stems, strict=True)):
        marker = "osD^vP"[number % 6]
        dots += axes.plot(one.fps, one.scores.map50, marker, color=colour_of(number), ms=9)
        name = stem if stems.count(stem) == 1 else one.model
        names.append(_literal(f"{name} ({one.bflops:.2f} BFLOPS)"))
    speeds = [one.fps for one in evaluations]
    axes.set(xscale="log", xlim=(min(speeds) / 2, max(speeds) * 2))
    axes.set_ylim(max(-2, min(one.scores.map50 for one in evaluations) - 10), 102)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(dots, names, loc="outside right upper", frameon=False)
    return figure


def _axes(inches: tuple[float, float], across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4eaef")
    return figure, axes


def _literal(text: str) -> str:
    """Matplotlib would read dollars as mathematics."""
    return text.replace("$", r"\$")
