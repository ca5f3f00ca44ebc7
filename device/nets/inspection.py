"""Inspecting a whole video, with no ledger."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from device.nets.findings import finding_of
from device.nets.hole import Hole
from device.nets.portrait import Portrait
from device.nets.survey import Event, Survey
from device.tally import play
from device.visibility import Stretch
from haulcam.records import Finding


class Found(NamedTuple):
    """A hole as all of its views show it."""

    finding: Finding
    hole: Hole
    portrait: Portrait


@dataclass
class Inspection:
    video: Path
    model_id: str
    survey: Survey
    counts: dict[str, int]
    holes: list[Hole] = field(default_factory=list)
    blind: list[Stretch] = field(default_factory=list)
    frames: int = 0
    length_s: float = 0.0
    fault: str | None = None

    @property
    def found(self) -> list[Found]:
        """In the order of their pictures."""
        found = (
            Found(finding_of(hole, self.survey, self.model_id), hole, hole.portrait)
            for hole in self.holes
            if hole.portrait
        )
        return sorted(found, key=lambda one: one.portrait.frame)

    def add(self, events: Iterable[Event]) -> None:
        classes = self.survey.detector.manifest.classes
        for event in events:
            if isinstance(event, Stretch):
                self.blind += [event] if event.blindness else []
                self.length_s += event.end_s - event.start_s
            else:
                self.holes.append(event)
                names = [classes[hole.class_id] for hole in self.holes]
                self.counts.update({name: names.count(name) for name in classes})


def inspect_video(
    path: Path, survey: Survey, model_id: str = "", annotated: Path | None = None
) -> Inspection:
    """Inspect as far as the video can be read, optionally writing it again with boxes drawn."""
    counts = dict.fromkeys(survey.detector.manifest.classes, 0)
    inspection = Inspection(path, model_id, survey, counts)
    video = play(path, survey, lambda frame: inspection.add(survey.step(frame)), counts, annotated)
    inspection.add(survey.finish())
    inspection.frames, inspection.fault = video.frames, video.fault
    return inspection
