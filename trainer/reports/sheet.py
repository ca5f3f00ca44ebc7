"""A contact sheet, to see at a glance that labels sit on their animals."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from trainer.dataset import Dataset, Sample
from trainer.formats.problems import printable
from trainer.reports.tile import Tile, colour_of, font

PICTURES, COLUMNS = 24, 4
CELL = 400, 300
GAP, CAPTION = 10, 20
MOST_NAMED = 6
"""More names than this would hide a picture; the key still tells the colours."""


def write_sheet(dataset: Dataset, path: Path) -> None:
    chosen = _choose(dataset)
    tiles = [_drawn(sample, dataset.classes) for _, sample in chosen]
    across, down = CELL[0] + GAP, max(tile.height for tile in tiles) + CAPTION + GAP
    width = min(COLUMNS, max(2, len(tiles))) * across + GAP
    x, y, key = GAP, GAP, []
    for number in sorted({number for _, sample in chosen for number in sample.class_id.tolist()}):
        length = round(font(15).getlength(dataset.classes[number])) + 40
        if x + length > width:
            x, y = GAP, y + CAPTION
        key.append((number, x, y))
        x += length
    top = y + CAPTION + GAP
    sheet = Image.new("RGB", (width, top + math.ceil(len(tiles) / COLUMNS) * down), "white")
    draw = ImageDraw.Draw(sheet)
    for number, x, y in key:
        draw.rectangle((x, y + 2, x + 14, y + 16), fill=colour_of(number))
        draw.text((x + 20, y), dataset.classes[number], "black", font(15))
    for place, (tile, (split, sample)) in enumerate(zip(tiles, chosen, strict=True)):
        x, y = GAP + place % COLUMNS * across, top + place // COLUMNS * down
        sheet.paste(tile, (x, y))
        caption = f"{split}: {printable(sample.path.name)[:44]}"
        draw.text((x, y + tile.height + 2), caption, "#4a6072", font(12))
    sheet.save(path, quality=90)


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
        tile.box(xyxy, colour, 2 if len(colours) <= MOST_NAMED else 1)
        if len(colours) <= MOST_NAMED:
            values = sample.details[row].attributes.items() if sample.details else ()
            ticked = (name if v == "true" else v for name, v in values if v != "false")
            tile.name(xyxy, ", ".join([classes[sample.class_id[row]], *ticked])[:60], colour)
    for detail in sample.details:
        for number, xy in enumerate([] if detail.keypoints is None else detail.keypoints):
            if np.isfinite(xy).all():
                tile.point(xy, colour_of(number))
    return tile.image
