"""`haulcam evaluate`."""

from pathlib import Path

import click
import msgspec

from device.commands.options import counting_options
from device.detector import Detector
from device.tally import count_video
from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PATH, json_option, print_json
from haulcam.settings import Counting
from trainer.box_scores import score_boxes
from trainer.count_scores import plot_counts, score_counts
from trainer.formats import read_dataset
from trainer.truth import Visit, read_truth


@click.command()
@click.argument("model")
@click.argument("data", type=PATH)
@click.option("--split", type=click.Choice(["train", "val", "test"]),
              help="Default: test, else val, else train.")  # fmt: skip
@click.option("--truth", type=PATH, help="A video's truth. Default: NAME.truth.csv beside it.")
@click.option("--plot", type=PATH, help="Draw a video's running count, as PNG, SVG or PDF.")
@counting_options
@json_option
def evaluate(
    model: str,
    data: Path,
    split: str | None,
    truth: Path | None,
    plot: Path | None,
    counting: Counting,
    as_json: bool,
) -> None:
    """Score MODEL's boxes on a data set, or its counts on a video."""
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise HaulcamError(f"{plot}: a plot's name must end in .png, .svg or .pdf")
    detector = Detector.from_bundle(bundle.load(model))
    if data.is_file() and data.suffix.lower() not in (".yaml", ".yml"):
        _counts(detector, data, truth or data.with_suffix(".truth.csv"), plot, counting, as_json)
    elif truth or plot:
        raise HaulcamError(f"{data}: --truth and --plot need a video file")
    else:
        _boxes(detector, data, split, as_json)


def _boxes(detector: Detector, data: Path, split: str | None, as_json: bool) -> None:
    classes = detector.manifest.classes
    dataset = read_dataset(data, classes)
    spelling = {name.casefold(): name for name in classes}
    names = {name: spelling.get(name.casefold(), name) for name in dataset.classes}
    if unknown := [name for name in names.values() if name not in classes]:
        click.echo(f"Not scored, as the model has no such class: {', '.join(unknown)}", err=True)
    dataset = dataset.relabelled(classes, names)
    split = split or next(name for name in ("test", "val", "train") if getattr(dataset, name))
    if not getattr(dataset, split):
        raise HaulcamError(f"{data} has no {split} split")
    scores = score_boxes(detector, getattr(dataset, split))
    if as_json:
        print_json({"split": split, **msgspec.to_builtins(scores)})
        return
    click.echo(f"{split}: {scores.images} pictures, {scores.objects} objects")
    click.echo(f"mAP50 {scores.map50:.1f}   mAP75 {scores.map75:.1f}   mAP50-95 {scores.map:.1f}")
    click.echo(
        f"precision {scores.precision:.1f}   recall {scores.recall:.1f}   F1 {scores.f1:.1f}"
    )
    for name, ap50 in scores.ap50_by_class.items():
        click.echo(f"  {name}: AP50 {ap50:.1f}")


def _counts(
    detector: Detector,
    video: Path,
    truth_file: Path,
    plot: Path | None,
    counting: Counting,
    as_json: bool,
) -> None:
    classes = detector.manifest.classes
    truth = read_truth(truth_file, classes)
    tally = count_video(video, detector, counting)
    if tally.fault:
        raise HaulcamError(f"{tally.fault}, so its counts cannot be scored")
    counted = [Visit(one.species, one.first_frame, one.last_frame) for one in tally.animals]
    scores = score_counts(truth, counted, classes)
    miscount = sum(abs(score.error) for score in scores.values())
    if plot:
        plot_counts(truth, counted, classes, tally.frames, plot)
    if as_json:
        print_json({"classes": scores, "miscount": miscount, "frames": tally.frames})
        return
    click.echo(
        f"{'':16}{'true':>6}{'counted':>9}{'error':>7}{'precision':>11}{'recall':>8}{'F':>6}"
    )
    for name, s in scores.items():
        click.echo(f"{name:16}{s.true:6}{s.counted:9}{s.error:+7}"
                   f"{s.precision:11.2f}{s.recall:8.2f}{s.f:6.2f}")  # fmt: skip
