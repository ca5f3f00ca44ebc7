"""The inspection report: one HTML file that needs nothing beside it."""

import base64
from itertools import count
from pathlib import Path

import jinja2

from device.nets.inspection import Inspection
from haulcam.files import write_atomically
from haulcam.web import words


def report_path(video: Path) -> Path:
    """A name in the working folder that no earlier report has: cameras repeat their names."""
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    stem = video.stem[:60]
    return next(
        path for end in endings if not (path := Path(f"{stem}-inspection{end}.html")).exists()
    )


def write_report(inspection: Inspection, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("device.nets"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "source": lambda jpeg: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        "clock": lambda seconds: f"{int(seconds // 60)}:{int(seconds % 60):02d}",
        "named": words.named,
        "some": words.some,
    }
    page = environment.get_template("inspection.html").render(
        inspection=inspection, survey=inspection.survey, found=inspection.found
    )
    write_atomically(path, page.encode(errors="replace"))
