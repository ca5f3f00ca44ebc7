"""Where a run keeps its stages' checkpoints, and finding them again to convert them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from haulcam.errors import HaulcamError
from haulcam.stages import AnyStage, Points, stage_name
from trainer import checkpoint
from trainer.stages.courses import Course

log = logging.getLogger(__name__)


class Saved(NamedTuple):
    """A course, and its checkpoint, whose note describes the stage."""

    course: Course
    path: Path


def place_of(course: Course, folder: Path, seed: int) -> Path:
    return folder / "stages" / f"{Path(course.stage.file).stem}-{course.fingerprint}-{seed}.npz"


def find_saved(courses: Sequence[Course], folder: Path) -> list[Saved]:
    """The latest checkpoint of each stage in a run's folder, even if labels have changed since.

    A stage that was trained, but that `courses` have no labels to check, is an error.
    """
    latest = {}
    for path in sorted(folder.glob("stages/[!.]*.npz"), key=lambda path: path.stat().st_mtime):
        try:
            stage = msgspec.json.decode(checkpoint.read_note(path), type=AnyStage)
        except msgspec.DecodeError as error:
            raise HaulcamError(f"{path}: not a checkpoint of a stage") from error
        latest[stage_name(stage)] = stage, path
    found = []
    for course in courses:
        name = stage_name(course.stage)
        if name not in latest:
            log.warning("Warning: the model will have no %s stage, as %s holds no checkpoint of it",
                        name, folder / "stages")  # fmt: skip
        elif _points_in(latest[name][0]) == _points_in(course.stage):
            stage, path = latest.pop(name)
            found.append(Saved(course._replace(stage=stage), path))
    for name, (_, path) in latest.items():
        raise HaulcamError(
            f"{path}: this data has no labels to check the {name} stage on; convert it by running "
            "its haulcam train command again, or move the file away to do without it"
        )
    return found


def _points_in(stage: AnyStage) -> int:
    return len(stage.points) if isinstance(stage, Points) else 0
