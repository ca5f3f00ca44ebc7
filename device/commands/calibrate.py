"""`haulcam calibrate`."""

import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
import msgspec

from device.calibration.board import WIDTH_MM, sheet_as_pdf, sheet_as_png
from device.calibration.fit import RULERS_FOR_TILT, Fit, Ruler, fit_board, fit_rulers
from device.calibration.views import read_views
from device.pictures import SUFFIXES, read_picture, size_of
from device.video import Video
from haulcam.arrays import Size
from haulcam.edits import change_settings, edited
from haulcam.errors import HaulcamError
from haulcam.files import write_atomically
from haulcam.options import PATH, json_option, print_json
from haulcam.toml import parse_toml, read_text
from haulcam.unit import Unit
from haulcam.web.words import some

SHEETS = {".pdf": sheet_as_pdf, ".png": sheet_as_png}
FILE = click.Path(path_type=Path, dir_okay=False)


@click.group()
def calibrate() -> None:
    """Turn pixels into millimetres, from a printed board or from a ruler."""


@calibrate.command()
@click.argument("file", type=FILE)
def sheet(file: Path) -> None:
    """Write the board to print, as FILE.pdf or FILE.png."""
    if file.suffix.lower() not in SHEETS:
        raise HaulcamError(f"{file}: the name must end in {' or '.join(SHEETS)}")
    _write(file, SHEETS[file.suffix.lower()]())
    click.echo(f"Print {file}, stick it to something flat, and measure the line below the squares.")
    click.echo(f"At full size the line is {WIDTH_MM} mm long. Any other size will do as well.")


def saving(command: Callable[..., Fit]) -> Callable[..., None]:
    """Add the options that say where a calibration goes, and put it there."""

    @click.option("--out", type=FILE, help="A settings file to make or to add it to.")
    @click.option("--data", type=PATH, metavar="DIR", help="A unit's folder, to use it there.")
    @json_option
    @wraps(command)
    def with_saving(out: Path | None, data: Path | None, as_json: bool, **others: Any) -> None:
        if not out and not data:
            raise click.UsageError("say where the calibration goes: --out FILE.toml or --data DIR")
        unit, fit = Unit.open(data) if data else None, command(**others)
        changes = {"calibration": msgspec.to_builtins(fit.calibration)}
        if out:
            _write(out, edited(_settings_in(out), changes, str(out)).encode())
        if unit:
            change_settings(unit, changes)
        if as_json:
            print_json({
                **changes, "views": fit.used, "views_left_out": fit.left_out,
                "misfit_percent": round(100 * fit.misfit, 2),
                "area_percent": round(100 * fit.share),
            })  # fmt: skip
        else:
            _tell(fit)

    return with_saving


@calibrate.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--line-mm", required=True, type=float,
              help=f"The printed line as you measured it; {WIDTH_MM} at full size.")  # fmt: skip
@saving
def board(paths: tuple[Path, ...], line_mm: float) -> Fit:
    """Calibrate from pictures or videos of the board.

    It must lie flat in several places, level with an animal's back, under the unit's own camera.
    This corrects tilt and the lens.
    """
    views = read_views(paths)
    return fit_board(views.corners, views.size, line_mm)


def parse_ruler(text: str) -> Ruler:
    """A click type for `X1,Y1,X2,Y2,MM`."""
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != len(Ruler._fields) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{text!r} is not two points and a length, such as 310,400,915,404,300")
    return Ruler(*numbers)


@calibrate.command()
@click.argument("picture", type=PATH)
@click.option("--points", "rulers", required=True, multiple=True, type=parse_ruler,
              metavar="X1,Y1,X2,Y2,MM",
              help="Two points in pixels, and the millimetres between them. Given "
                   f"{RULERS_FOR_TILT} times or more, it corrects tilt.")  # fmt: skip
@saving
def ruler(picture: Path, rulers: tuple[Ruler, ...]) -> Fit:
    """Calibrate from two points on a ruler.

    PICTURE, or a video, must come from the unit's own camera.
    """
    return fit_rulers(rulers, _size_of(picture))


def _size_of(path: Path) -> Size:
    if path.suffix.lower() in SUFFIXES:
        return size_of(read_picture(path))
    with Video(path) as video:
        return next(iter(video)).size


def _settings_in(path: Path) -> str:
    if path.suffix.lower() != ".toml":
        raise HaulcamError(f"{path}: the name of a settings file ends in .toml")
    if not path.exists():
        return ""
    parse_toml(text := read_text(path), path)
    return text


def _write(path: Path, content: bytes) -> None:
    if not path.parent.is_dir():
        raise HaulcamError(f"{path.parent}: no such folder")
    write_atomically(path, content, path.stat().st_mode & 0o777 if path.exists() else 0o644)


def _tell(fit: Fit) -> None:
    method, (width, height) = fit.calibration.method, fit.calibration.size
    # One ruler always fits, which says nothing of how right it is.
    misfit = "" if (method, fit.used) == ("ruler", 1) else f" The worst fits to {fit.misfit:.2%}."
    click.echo(
        f"Calibrated {fit.share:.0%} of a {width}x{height} picture from the {method} in "
        f"{some(fit.used, 'place')}.{misfit}"
    )
    if fit.left_out:
        click.echo(f"Left out {some(fit.left_out, 'view')} in which it did not lie flat.")
    if method == "ruler":
        level = "" if fit.used >= RULERS_FOR_TILT else ", and the camera must look straight down"
        click.echo(f"The lens is not corrected{level}.")
    if fit.share < 0.9:
        click.echo(f"No animal is measured in the rest. Lay the {method} there too, to add it.")
