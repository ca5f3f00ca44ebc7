"""`haulcam anchors`."""

from pathlib import Path

import click
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from haulcam.arrays import Floats, Size
from haulcam.options import PATH, json_option, print_json
from trainer.anchors import YOLO_STOCK, k_means, mean_fit, shape_iou
from trainer.commands import options
from trainer.design import Request
from trainer.framing import Shapes
from trainer.plan import read_datasets


@click.command()
@click.argument("dataset", type=click.Path())
@options.size_option
@click.option("--count", type=click.IntRange(1, 30), default=len(YOLO_STOCK), show_default=True,
              help="How many anchors.")  # fmt: skip
@options.map_option
@click.option("--plot", type=PATH, metavar="FILE",
              help="Draw the boxes and anchors, as PNG, SVG or PDF.")  # fmt: skip
@json_option
def anchors(
    dataset: str,
    size: Size | None,
    count: int,
    names: dict[str, str],
    plot: Path | None,
    as_json: bool,
) -> None:
    """Fit anchors to DATASET's training boxes by k-means, as `train` does for YOLO."""
    options.check_output(plot, "a plot", ".png", ".svg", ".pdf")
    shapes = Shapes(read_datasets(Request(datasets=[dataset], renames=names))[0].train)
    size = size or shapes.input_size()
    boxes = shapes.boxes(size)
    sets = {"k-means": k_means(boxes, count), "stock": YOLO_STOCK}
    if plot:
        _draw(boxes, sets, size).savefig(plot, dpi=110)
    if as_json:
        fits = {
            name: {"anchors": found.tolist(), "mean_iou": round(mean_fit(boxes, found), 3)}
            for name, found in sets.items()
        }
        print_json({"size": size, "boxes": len(boxes), **fits})
        return
    click.echo(f"{len(boxes)} boxes, in pixels of a {size[0]}x{size[1]} input")
    for name, found in sets.items():
        pairs = ", ".join(f"{width:.0f},{height:.0f}" for width, height in found)
        click.echo(f"{name:8} mean IoU {mean_fit(boxes, found):.2f}   {pairs}")


def _draw(boxes: Floats, sets: dict[str, Floats], size: Size) -> Figure:
    figure = Figure((11, 4.8), layout="constrained")
    clusters, shapes = figure.subplots(1, 2)
    nearest = shape_iou(boxes, sets["k-means"]).argmax(axis=1)
    clusters.scatter(*boxes.T, s=8, c=nearest, cmap="tab10", vmin=0, vmax=9, alpha=0.5)
    for (name, found), colour, marker in zip(sets.items(), ("black", "red"), "Xo", strict=True):
        label = f"{name}: mean IoU {mean_fit(boxes, found):.2f}"
        clusters.scatter(*found.T, s=70, c=colour, marker=marker, label=label)
        for shape in found:
            shapes.add_patch(Rectangle(-shape / 2, *shape, fill=False, color=colour))
    shapes.add_patch(Rectangle((-size[0] / 2, -size[1] / 2), *size, color="0.92", zorder=0))
    clusters.set(title="Boxes, by nearest anchor", xlabel="width (px)", ylabel="height (px)")
    clusters.legend()
    shapes.set(title=f"Anchors on the {size[0]}x{size[1]} input", aspect="equal")
    shapes.autoscale_view()
    return figure
