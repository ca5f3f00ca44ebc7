"""The fisher's corrections as a YOLO-form data set, which `haulcam train` reads."""

import json
from collections.abc import Iterator
from pathlib import Path

from device.framing import box_of
from haulcam.errors import HaulcamError
from haulcam.unit import Unit
from sync.browsing import find_animal
from sync.ledger import Ledger


def lesson_files(unit: Unit, classes: list[str]) -> Iterator[tuple[str, bytes]]:
    """Names and contents. What was struck as no animal is background; a double is left out."""
    lessons: list[tuple[str, Path, str | None]] = []
    with Ledger(unit.ledger_path) as ledger:
        for (stream, number), correction in ledger.corrections().items():
            animal = find_animal(ledger.database, stream, number)
            path = animal and animal.picture and unit.pictures_folder / animal.picture
            if path and path.is_file() and not correction.double:
                species = None if correction.struck else correction.species
                lessons.append((f"{stream}-{number}", path, species))
    if not lessons:
        raise HaulcamError("no corrected animal has a picture yet")
    named = sorted({species for _, _, species in lessons if species})
    return _files(lessons, list(dict.fromkeys([*classes, *named])))


def _files(
    lessons: list[tuple[str, Path, str | None]], classes: list[str]
) -> Iterator[tuple[str, bytes]]:
    yield "data.yaml", f"train: images\nnames: {json.dumps(classes, ensure_ascii=False)}\n".encode()
    for name, path, species in lessons:
        try:
            jpeg = path.read_bytes()
        except FileNotFoundError:  # the quota has just removed it
            continue
        if not (box := box_of(jpeg)):
            continue
        left, top, right, bottom = box
        numbers = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        label = (
            f"{classes.index(species)} {' '.join(f'{n:.5f}' for n in numbers)}\n" if species else ""
        )
        yield f"images/{name}.jpg", jpeg
        yield f"labels/{name}.txt", label.encode()
