"""`haulcam model`."""

from pathlib import Path

import click
import msgspec

from haulcam import bundle
from haulcam.errors import HaulcamError
from haulcam.options import PATH, json_option, print_json
from haulcam.stages import measurement_names, stage_name
from haulcam.unit import Unit


@click.group()
def model() -> None:
    """Inspect a model bundle."""


@model.command()
@click.argument("name", metavar="[MODEL]", required=False)
@click.option("--data", type=PATH, metavar="DIR", help="Show this unit's active model.")
@json_option
def show(name: str | None, data: Path | None, as_json: bool) -> None:
    """Show the manifest of MODEL, a bundle or a starter's name."""
    if name and data:
        raise HaulcamError("give a model or --data, not both")
    path = Unit.open(data).model_path() if data else bundle.locate(name or bundle.DEFAULT_MODEL)
    loaded = bundle.load(path)
    manifest = loaded.manifest
    if as_json:
        print_json({**msgspec.to_builtins(manifest), "id": loaded.id, "path": str(path)})
        return
    lines = [
        ("model", loaded.id),
        ("path", path),
        ("classes", ", ".join(manifest.classes)),
        ("profile", manifest.profile),
        ("input", f"{manifest.input.width}x{manifest.input.height}"),
        ("threshold", manifest.thresholds.score),
        *manifest.scores.items(),
        *(("stage", f"{stage_name(s)}, for {', '.join(s.classes)}") for s in manifest.stages),
        *(
            ("measures", f"{', '.join(lengths)}, of {species}")
            for species in manifest.classes
            if (lengths := measurement_names(manifest.stages, species))
        ),
        *(("credit", credit) for credit in manifest.credits),
    ]
    for key, value in lines:
        click.echo(f"{key}: {value}")


@model.command("test")
@click.argument("name", metavar="MODEL")
@json_option
def self_test(name: str, as_json: bool) -> None:
    """Run the self-test of MODEL, as a unit does before it accepts one."""
    from device.selftest import check_model  # `show` is quicker without OpenCV

    loaded = bundle.load(name)
    cases = check_model(loaded)
    if as_json:
        print_json({"id": loaded.id, "cases": cases})
    else:
        click.echo(f"{loaded.id} passes, with {cases} stored pictures.")
