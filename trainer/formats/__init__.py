"""Reading labelled pictures, in whichever format a tool saved them. See docs/datasets.md."""

import logging
from pathlib import Path
from typing import NamedTuple

from haulcam.errors import HaulcamError
from trainer.dataset import Dataset
from trainer.formats.assembly import assemble
from trainer.formats.problems import Problems
from trainer.formats.recognition import read_any
from trainer.formats.tree import Tree

log = logging.getLogger(__name__)

SHOWN_WARNINGS = 10


class Inspection(NamedTuple):
    """All that could be read, and all that could not."""

    format: str
    dataset: Dataset
    problems: Problems


def read_dataset(path: Path, classes: list[str] | None = None) -> Dataset:
    """Read a data set, given its folder, the folder of one split, or its YAML or JSON file.

    `classes` are those of a model that is to be scored. They name the classes of YOLO labels
    that come with no names, and a data set with no splits is then all for testing.
    """
    _, dataset, problems = inspect_dataset(path, classes)
    problems.raise_first_fault("; `haulcam data check` lists them")
    for warning in problems.warnings[:SHOWN_WARNINGS]:
        log.warning("%s", warning)
    if more := problems.warnings[SHOWN_WARNINGS:]:
        log.warning("%s: %d more warnings; `haulcam data check` lists them", path, len(more))
    return dataset


def inspect_dataset(path: Path, classes: list[str] | None = None) -> Inspection:
    """As `read_dataset`, but going on past broken labels."""
    if not path.exists():
        raise HaulcamError(f"{path}: no such data set")
    tree = Tree(path)
    reading = read_any(tree, classes)
    problems = reading.problems
    if not reading.pages and not problems.faults:
        example = "".join(f" ({warning})" for warning in problems.warnings[:1])
        raise HaulcamError(f"{path}: none of the labelled pictures is here{example}")
    if reading.pages and path.is_dir():
        inside = (picture for picture in tree.pictures if picture.is_relative_to(tree.folder))
        unused = [p for p in inside if p not in reading.pages and p not in reading.mentioned]
        problems.warn_of_all(unused, "left out, as it is in no split or has no readable labels")
    dataset = assemble(reading, path, "test" if classes else "train")
    if not dataset.classes and not problems.faults:
        problems.fault(path, None, "no object is labelled in any picture")
    return Inspection(reading.format, dataset, problems)
