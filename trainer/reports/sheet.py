"""A contact sheet, to see at a glance that labels sit on their animals."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from haulcam.arrays import Size
from trainer.dataset import Dataset, Sample
from trainer.formats.problems import printable
from trainer.reports.tile import Tile, colour_of, font

PICTURES = 24
WIDTH, NARROWEST = 1650, 160
CELL = 400, 300
GAP, CAPTION = 10, 20
MOST_NAMED = 6
"""More names than this would hide a picture; the key still tells the colours."""
MOST_BOLD = 30


def write_sheet(dataset: Dataset, path: Path) -> None:
    chosen = _choose(dataset)
    tiles = [_drawn(sample, dataset.classes) for _, sample in chosen]
    numbers = sorted({number for _, sample in chosen for number in sample.class_id.tolist()})
    entries = [(round(font(15).getlength(dataset.classes[n])) + 30, CAPTION) for n in numbers]
    key, corner = _flow(entries, GAP)
    cells = [(max(tile.width, NARROWEST), tile.height + CAPTION) for tile in tiles]
    places, (right, bottom) = _flow(cells, corner[1])
    sheet = Image.new("RGB", (max(corner[0], right), bottom), "white")
    draw = ImageDraw.Draw(sheet)
    for number, (x, y) in zip(numbers, key, strict=True):
        draw.rectangle((x, y + 2, x + 14, y + 16), fill=colour_of(number))
        draw.text((x + 20, y), dataset.classes[number], "black", font(15))
    for tile, (split, sample), (x, y), cell in zip(tiles, chosen, places, cells, strict=True):
        sheet.paste(tile, (x, y))
        caption = f"{split}: {printable(sample.path.name)}"
        while font(12).getlength(caption) > cell[0]:
            caption = caption[:-2] + "…"
        draw.text((x, y + tile.height + 2), caption, "#4a6072", font(12))
    sheet.save(path, quality=90)


def _flow(sizes: list[Size], top: int) -> tuple[list[Size], Size]:
    """Where each goes, in rows as words do; and the far corner of them all."""
    places, x, right, bottom = [], GAP, 0, top
    for width, height in sizes:
        if x + width > WIDTH:
            x, top = GAP, bottom
        places.append((x, top))
        x += width + GAP
        right, bottom = max(right, x), max(bottom, top + height + GAP)
    return places, (right, bottom)


def _choose(dataset: Dataset) -> list[tuple[str, Sample]]:
    """Each split and class at least once, as far as there is room, and then an even spread."""
    every = [(split, sample) for split, samples in dataset.splits.items() for sample in samples]
    first: dict[str | int, int] = {}
    for place, (split, sample) in enumerate(every):
        for kind in (split, *sample.class_id.tolist()):
            first.setdefault(kind, place)
    needed = list(dict.fromkeys(first.values()))[:PICTURES]
    rest = np.setdiff1d(np.arange(len(every)), needed)
    room = min(len(rest), PICTURES - len(needed))
    spread = rest[((np.arange(room) + 0.5) * len(rest) / max(room, 1)).astype(int)]
    return [every[place] for place in sorted([*needed, *spread.tolist()])]


def _drawn(sample: Sample, classes: list[str]) -> Image.Image:
    tile = Tile(sample.path, CELL)
    colours = [colour_of(number) for number in sample.class_id]
    for crowd in sample.crowds:
        tile.box(crowd.xyxy, "gray")
        tile.name(crowd.xyxy, "crowd", "gray")
    for detail, colour in zip(sample.details, colours, strict=False):
        for polygon in detail.outline:
            tile.outline(polygon, colour)
    for row, (xyxy, colour) in enumerate(zip(sample.xyxy, colours, strict=True)):
        tile.box(xyxy, colour, 2 if len(colours) <= MOST_BOLD else 1)
        if len(colours) <= MOST_NAMED:
            values = sample.details[row].attributes.items() if sample.details else ()
            ticked = (name if v == "true" else v for name, v in values if v != "false")
            tile.name(xyxy, ", ".join([classes[sample.class_id[row]], *ticked])[:60], colour)
    for detail in sample.details:
        for number, xy in enumerate([] if detail.keypoints is None else detail.keypoints):
            if np.isfinite(xy).all():
                tile.point(xy, colour_of(number))
    return tile.image
