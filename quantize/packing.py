"""Making a bundle of a trained model, and refusing one that int8 has spoiled."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from device.detector import Detector
from haulcam.arrays import Pixels
from haulcam.bundle import DETECTOR, Bundle
from haulcam.errors import HaulcamError
from quantize.convert import tensor_names, to_int8
from quantize.coral import with_twin
from quantize.operations import check_operations
from quantize.selftest import with_self_test

log = logging.getLogger(__name__)

MAX_LOSS_MAP50 = 5.0
CHANCE_OBJECTS = 3
"""On a small validation set, this many objects can go either way by chance."""
USABLE_MAP50 = 50.0
"""Below this a model's ranking of boxes is mostly noise, and says nothing about int8."""


class Verdict(NamedTuple):
    """How a detector did on validation pictures."""

    map50: float
    best_threshold: float
    objects: int


def quantise(
    model: Any,
    reference: Detector,
    pictures: Sequence[Pixels],
    judge: Callable[[Detector], Verdict],
    edge_tpu: bool = True,
) -> Bundle:
    """Convert a Keras `model`, calibrating on training `pictures`.

    `reference` is the same model as a float detector, and lends its manifest. A model that is
    meant for the `edge_tpu` must use only its operations.
    """
    content = to_int8(model, pictures)
    check_operations(content, edge_tpu)
    files = {DETECTOR: content}
    decoding = replace(reference.manifest.decoding, **tensor_names(content))
    manifest = replace(reference.manifest, decoding=decoding)
    before, after = judge(reference), judge(Detector.from_bundle(Bundle.pack(manifest, files)))
    margin = max(MAX_LOSS_MAP50, 100 * CHANCE_OBJECTS / before.objects)
    if before.map50 < USABLE_MAP50:
        log.warning("Warning: this model is too weak to count with; train it for longer")
    elif after.map50 < before.map50 - margin:
        raise HaulcamError(
            f"int8 conversion lowers mAP50 from {before.map50:.1f} to {after.map50:.1f}, so no "
            "model was written; run again with more --minutes to train on from the checkpoint"
        )
    manifest = replace(
        manifest,
        thresholds=replace(manifest.thresholds, score=after.best_threshold),
        scores={"validation_mAP50_float": before.map50, "validation_mAP50_int8": after.map50},
    )
    bundle = with_self_test(Bundle.pack(manifest, files))
    try:
        return with_twin(bundle)
    except HaulcamError as error:
        log.info("This model will run on the CPU only, not on a Coral: %s", error)
        return bundle
