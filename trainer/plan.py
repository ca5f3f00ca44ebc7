"""What a training run decides from its data before it starts."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from device.pictures import fitted, read_picture, size_of
from haulcam.arrays import Floats, Size
from haulcam.errors import HaulcamError
from trainer import lookalikes
from trainer.dataset import Dataset, Sample

log = logging.getLogger(__name__)

INPUT_PIXELS = 320 * 192
VALIDATION_SHARE = 0.08
MAX_VALIDATION = 400


@dataclass(frozen=True)
class Plan:
    """The pictures to learn from and to check on, and the shape of the network."""

    classes: list[str]
    train: list[Sample]
    weights: Floats
    """How often each training picture is drawn."""
    signatures: Floats
    validation: list[Sample]
    size: Size
    stride: int

    @property
    def fingerprint(self) -> str:
        """Differs whenever a checkpoint of one plan would be wrong for the other."""
        digest = hashlib.sha256(repr((self.classes, self.size, self.stride)).encode())
        for sample in self.train:
            digest.update(sample.path.name.encode(errors="replace"))
            digest.update(sample.xyxy.tobytes() + sample.class_id.tobytes())
        return digest.hexdigest()[:12]


def make_plan(
    datasets: Sequence[Dataset], size: Size | None = None, stride: int | None = None
) -> Plan:
    """Plan for the first data set; any others add variety. Test splits are never used."""
    train: list[Sample] = []
    validation: list[Sample] = []
    weights, signatures = [], []
    for dataset in datasets:
        if len(dataset.train) < 2:
            raise HaulcamError("a data set needs a train split of at least two pictures")
        vectors = lookalikes.signatures(dataset.train)
        group = lookalikes.groups(vectors)
        kept = np.arange(len(group))
        if dataset is datasets[0]:
            tested = {sample.path for sample in dataset.test}
            validation = [sample for sample in dataset.val if sample.path not in tested]
            if not validation:
                held = lookalikes.hold_out(group, VALIDATION_SHARE)
                validation, kept = [dataset.train[i] for i in held], np.delete(kept, held)
        samples = [dataset.train[i] for i in kept]
        # Near-copies teach little, and crowded pictures a lot.
        crowding = np.clip([len(sample.xyxy) for sample in samples], 1, 3)
        weight = crowding / np.bincount(group)[group[kept]] ** 0.4
        share = 1 if dataset is datasets[0] else 0.3 * min(1, len(kept) / len(datasets[0].train))
        train += samples
        weights.append(weight / weight.sum() * share)
        signatures.append(vectors[kept])
    if not any(len(sample.xyxy) for sample in validation):
        raise HaulcamError("the validation pictures hold no labelled object; label more pictures")
    main = datasets[0].train
    shapes = [size_of(read_picture(sample.path)) for sample in main[:: len(main) // 9 + 1]]
    shape = sorted(shapes, key=lambda one: max(one) / min(one))[len(shapes) // 2]
    size = size or _input_size(shape)
    scaled = fitted(shape, size if shape[0] >= shape[1] else size[::-1])
    sides = np.vstack([sample.xyxy[:, 2:] - sample.xyxy[:, :2] for sample in main]) * scaled
    small = len(sides) and np.quantile(sides.min(axis=1), 0.25) < 32
    stride = stride or (8 if small else 16)
    log.info("%d pictures to train on and %d to validate; input %dx%d, stride %d",
             len(train), len(validation), *size, stride)  # fmt: skip
    validation = validation[:: len(validation) // MAX_VALIDATION + 1]
    return Plan(
        datasets[0].classes, train, np.concatenate(weights), np.vstack(signatures), validation,
        size, stride,
    )  # fmt: skip


def _input_size(shape: Size) -> Size:
    """A landscape input of about the usual area, shaped like the pictures."""
    aspect = min(max(shape) / min(shape), 3)
    height = (INPUT_PIXELS / aspect) ** 0.5
    return 32 * round(height * aspect / 32), 32 * round(height / 32)
