"""A trip as a CSV file, or as a zip with its pictures and clips."""

import codecs
import csv
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from haulcam.clock import Stamp, to_iso
from haulcam.frequencies import leaves
from haulcam.species import SpeciesCodes
from haulcam.spreadsheet import as_cell
from haulcam.trait_columns import TraitColumns
from haulcam.unit import Unit
from sync.browsing import animals_of_trip, clock_fixes
from sync.ledger import Ledger
from sync.summary import Summary

COLUMNS = (
    *("id", "unit", "trip", "haul", "pots", "time", "time_trusted", "species", "fao_code", "fate"),
    *("area", "score", "duration_s", "model", "corrected", "seen_as", "picture"),
)
CLIP_LEAD_MS = 70_000
"""A clip that began this long before an animal was laid down may still show it."""

File = tuple[str, bytes | Path]


def write_csv(unit: Unit, trip: Summary, out: IO[bytes]) -> None:
    """Each animal that is not struck, as corrected."""
    out.write(codecs.BOM_UTF8)
    writer, codes = csv.writer(codecs.getwriter("utf-8")(out)), SpeciesCodes()
    with Ledger(unit.ledger_path) as ledger:
        hauls = ledger.hauls_of(trip.id)
        pots = {haul.id: haul.pots for haul in hauls}
        sizes = TraitColumns((b[2:] for haul in hauls for b, _ in leaves(haul.sizes)), COLUMNS)
        writer.writerow(map(as_cell, [*COLUMNS, *sizes.names]))
        fixes = {fix.stamp.boot: fix.stamp for fix in clock_fixes(ledger.database)}
        for animal in animals_of_trip(ledger.database, trip.id):
            if animal.struck:
                continue
            record, seen, species = animal.record, animal.seen, animal.standing.species
            stamp = record.stamp.fixed_by(fixes.get(record.stamp.boot, record.stamp))
            row = [
                *(unit.id, trip.id, record.haul, pots.get(record.haul), to_iso(stamp.wall_ms)),
                *(stamp.trusted, species, codes[species], animal.standing.fate, record.area),
                *(seen.score, seen.duration_s, seen.model, bool(animal.correction), seen.species),
                animal.picture and f"pictures/{animal.picture}",
                *sizes.cells(animal.traits),
            ]
            writer.writerow([record.id, *(as_cell(c) if isinstance(c, str) else c for c in row)])


def write_zip(unit: Unit, trip: Summary, out: IO[bytes]) -> None:
    with _new_zip(out) as archive:
        with archive.open("catch.csv", "w") as file:
            write_csv(unit, trip, file)
        _add(archive, _media(unit, trip))


def zipped(files: Iterable[File], out: IO[bytes]) -> None:
    with _new_zip(out) as archive:
        _add(archive, files)


def _new_zip(out: IO[bytes]) -> zipfile.ZipFile:
    # Java's reader refuses a streamed entry that is merely stored; level 0 costs as little.
    # A wrong clock may have dated a file before 1980, which zip cannot hold.
    return zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=0, strict_timestamps=False)


def _add(archive: zipfile.ZipFile, files: Iterable[File]) -> None:
    for name, content in files:
        if isinstance(content, bytes):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            continue
        # The quota may have removed it.
        with suppress(FileNotFoundError):
            archive.write(content, name)


def _media(unit: Unit, trip: Summary) -> Iterator[File]:
    spans: dict[str, tuple[int, int]] = {}

    def cover(stamp: Stamp, before_s: float = 0) -> None:
        start_ms = stamp.earlier_by(before_s).monotonic_ms - CLIP_LEAD_MS
        first_ms, last_ms = spans.get(stamp.boot, (start_ms, stamp.monotonic_ms))
        spans[stamp.boot] = min(first_ms, start_ms), max(last_ms, stamp.monotonic_ms)

    for stamp in filter(None, (trip.first, trip.last)):
        cover(stamp)
    with Ledger(unit.ledger_path) as ledger:
        for animal in animals_of_trip(ledger.database, trip.id):
            cover(animal.record.stamp, animal.seen.duration_s)
            if animal.picture and not animal.struck:
                yield f"pictures/{animal.picture}", unit.pictures_folder / animal.picture
    for path in sorted(unit.clips_folder.glob("*.mp4")):
        named = re.fullmatch(r"\d+-(.+)-(\d+)", path.stem)
        if named and (span := spans.get(named[1])) and span[0] <= int(named[2]) <= span[1]:
            yield f"clips/{path.name}", path
