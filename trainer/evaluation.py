"""All that `haulcam evaluate` learns about bundles from a data set."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from device.detector import Detector
from haulcam import bundle
from haulcam.arrays import Floats, Ints
from haulcam.errors import HaulcamError
from haulcam.progress import progress_bar
from trainer.box_scores import BoxScores, find_boxes, score_found
from trainer.cost import count_bflops, frames_per_second
from trainer.dataset import Dataset
from trainer.mistakes import Pairing, confusion, pair
from trainer.stages.scores import score_stages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """One bundle on one split."""

    model: str
    """As the user named it."""
    manifest: bundle.Manifest
    split: str
    scores: BoxScores
    precisions: dict[str, Floats]
    pairings: list[Pairing]
    fps: float
    bflops: float
    size_mb: float
    extras: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """Further scores by subject, such as {"masks": {"mean_iou": 81.2}}. Every output shows them."""

    @property
    def confusion(self) -> Ints:
        return confusion(self.pairings, len(self.manifest.classes))

    def to_json(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "model": self.model,
            "arch": manifest.arch,
            "input": manifest.input,
            "split": self.split,
            **msgspec.to_builtins(self.scores),
            "threshold": manifest.thresholds.score,
            "fps": self.fps,
            "bflops": self.bflops,
            "size_mb": self.size_mb,
            "confusion": {"classes": manifest.classes, "counts": self.confusion.tolist()},
            **self.extras,
        }


def evaluate_bundles(
    bundles: Mapping[str, bundle.Bundle], dataset: Dataset, split: str
) -> list[Evaluation]:
    """Score each bundle, by the name or path that it was loaded from."""
    own = [_in_terms_of(m, one.manifest.classes, dataset, split) for m, one in bundles.items()]
    detectors = [Detector.from_bundle(one) for one in bundles.values()]
    speeds = frames_per_second(detectors, dataset.splits[split])
    return [
        _evaluate(model, bundles[model], detector, fps, relabelled, split)
        for model, detector, fps, relabelled in zip(bundles, detectors, speeds, own, strict=True)
    ]


def _evaluate(
    model: str, packed: bundle.Bundle, detector: Detector, fps: float, dataset: Dataset, split: str
) -> Evaluation:
    manifest = packed.manifest
    samples, threshold = dataset.splits[split], manifest.thresholds.score
    found = []
    with progress_bar(model, len(samples)) as advance:
        for sample in samples:
            found.append(find_boxes(detector, sample))
            advance(len(found))
    scores, precisions = score_found(found, samples, manifest.classes, threshold)
    pairings = [pair(*both, threshold) for both in zip(samples, found, strict=True)]
    bflops = count_bflops(packed.files[bundle.DETECTOR])
    size_mb = round(bundle.locate(model).stat().st_size / 1e6, 2)
    extras = score_stages(packed, samples, found, dataset.keypoint_names)
    return Evaluation(
        model, manifest, split, scores, precisions, pairings, fps, bflops, size_mb, extras
    )


def _in_terms_of(model: str, classes: list[str], dataset: Dataset, split: str) -> Dataset:
    """The data set with its classes matched to a model's by name, in any case."""
    spelling = {name.casefold(): name for name in classes}
    names = {
        name: spelling.get(name.casefold(), name) for name in dataset.classes if name not in classes
    }
    counts = Counter(dataset.classes[c] for one in dataset.splits[split] for c in one.class_id)
    unknown = [f"{name} ({n})" for name, n in counts.items() if name.casefold() not in spelling]
    if unknown and len(unknown) == len(counts):
        raise HaulcamError(
            f"{model} finds {', '.join(classes)}, but the {split} split has only "
            f"{', '.join(unknown)}; --map OLD=NEW renames a class"
        )
    if unknown:
        log.warning("Not scored, as %s has no such class: %s", model, ", ".join(unknown))
    return dataset.relabelled(classes, names)
