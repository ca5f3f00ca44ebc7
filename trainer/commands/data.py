"""`haulcam data check`."""

from collections.abc import Sequence
from pathlib import Path

import click

from haulcam.errors import HaulcamError
from haulcam.options import PATH, json_option, print_json
from trainer.audit import SORTED, Audit, audit
from trainer.commands.options import check_output, map_option
from trainer.reports.text import as_text

SHOWN = 20


@click.group()
def data() -> None:
    """Work with labelled pictures."""


@data.command()
@click.argument("datasets", nargs=-1, required=True, type=PATH, metavar="DATASET...")
@map_option
@click.option("--sheet", type=PATH, metavar="FILE.jpg",
              help="Draw a contact sheet of pictures with their labels.")  # fmt: skip
@click.option("--all", "show_all", is_flag=True,
              help=f"List every warning and near-duplicate, not {SHOWN} of each.")  # fmt: skip
@json_option
def check(
    datasets: tuple[Path, ...],
    names: dict[str, str],
    sheet: Path | None,
    show_all: bool,
    as_json: bool,
) -> None:
    """Report class balance, broken labels and near-duplicates across splits.

    Exits with 1 if anything is broken that would stop training.
    """
    check_output(sheet, "a contact sheet", ".jpg", ".jpeg", ".png")
    found, dataset = audit(list(dict.fromkeys(datasets)), names)
    if as_json:
        print_json(found)
    else:
        _print(found, None if show_all else SHOWN)
    if sheet and found.images:
        from trainer.reports.sheet import write_sheet

        write_sheet(dataset, sheet)
    if found.errors:
        others = f" (and {len(found.errors) - 1} more)" if len(found.errors) > 1 else ""
        raise HaulcamError(f"{found.errors[0]}{others}")


def _print(found: Audit, most: int | None) -> None:
    splits = found.splits.values()
    rows: list[tuple[str, list[int]]] = [("Pictures", [split.images for split in splits])]
    if found.format != SORTED:
        rows.append(("  empty", [split.empty for split in splits]))
    rows += [(name, [split.objects.get(name, 0) for split in splits]) for name in found.classes]
    cells = [[name, *map(str, counts), str(sum(counts))] for name, counts in rows]
    click.echo(as_text([[f"Read as {found.format}", *found.splits, "all"], *cells]))
    labelled = [f"{found.outlines} outlines"] if found.outlines else []
    labelled += [f"{found.crowds} crowds"] if found.crowds else []
    labelled += [f"keypoint {name}: {count}" for name, count in found.keypoints.items()]
    for name, values in found.attributes.items():
        shown = [f"{value} {count}" for value, count in values.items()]
        labelled.append(f"{name!r}: {', '.join(shown[:8])}{', ...' * (len(shown) > 8)}")
    pairs = [
        f"{one.image} ({one.split}) is like {one.like} ({one.like_split}): {one.similarity:.3f}"
        for one in found.near_duplicates
    ]
    _list("Besides boxes", labelled, most)
    _list("Balance", found.advice, None)
    _list(f"Near-duplicates across splits, which flatter a score: {len(pairs)}", pairs, most)
    _list(f"Warnings: {len(found.warnings)}", found.warnings, most)
    _list(f"Broken: {len(found.errors)}", found.errors, None)
    if not found.errors:
        click.echo("\nNothing is broken.")


def _list(heading: str, items: Sequence[object], most: int | None) -> None:
    if items:
        click.echo("\n  ".join([f"\n{heading}", *map(str, items[:most])]))
    if most and len(items) > most:
        click.echo(f"  and {len(items) - most} more, which --all lists")
