"""`haulcam quantize`."""

import dataclasses
from pathlib import Path

import click
import msgspec

from device.runtime import silenced_output
from haulcam import bundle
from haulcam.errors import HaulcamError
from quantize.coral import with_twin
from trainer import checkpoint
from trainer.commands import options
from trainer.design import Note
from trainer.plan import make_plan
from trainer.stages import curriculum
from trainer.stages.saved import find_saved


@click.command()
@click.argument("source")
@click.argument("datasets", nargs=-1, type=click.Path(resolve_path=True))
@options.out_option
def quantize(source: str, datasets: tuple[str, ...], out: Path) -> None:
    """Make a checked int8 bundle of a checkpoint, or compile a bundle for the Coral.

    SOURCE is a checkpoint, the folder of a run's checkpoints, or a bundle. Name the DATASETS
    only if they have moved since training.
    """
    path = Path(source)
    out.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or path.suffix.lower() == ".npz":
        _convert(_latest(path) if path.is_dir() else path, list(datasets), out)
    else:
        with_twin(bundle.load(source)).write(out)
        click.echo(f"Wrote {out}, with a twin for the Coral")


def _latest(folder: Path) -> Path:
    saved = sorted(folder.glob("detector-*.npz"), key=lambda path: path.stat().st_mtime)
    if not saved:
        raise HaulcamError(f"{folder} holds no checkpoint of a detector")
    click.echo(f"Using {saved[-1]}", err=True)
    return saved[-1]


def _convert(path: Path, datasets: list[str], out: Path) -> None:
    try:
        note = msgspec.json.decode(checkpoint.read_note(path), type=Note)
    except msgspec.DecodeError as error:
        raise HaulcamError(f"{path}: not a checkpoint of a detector") from error
    request = msgspec.structs.replace(note.request, datasets=datasets or note.request.datasets)
    plan = make_plan(request)
    if plan.design.classes != note.design.classes:
        raise HaulcamError(
            f"the data has the classes {', '.join(plan.design.classes)}, "
            f"but {path} was trained on {', '.join(note.design.classes)}"
        )
    plan = dataclasses.replace(plan, design=note.design)
    stages = find_saved(curriculum.courses_of(plan), path.parent)

    with silenced_output():
        from trainer.recipe import FloatDetector, pack_detector
        from trainer.stages.recipe import with_stages

    detector = FloatDetector(plan, out.stem)
    checkpoint.load_network(path, detector.model)
    model = curriculum.with_stages_of(request.start, pack_detector(plan, detector))
    options.write_bundle(with_stages(model, stages), out)
