"""Storing in a bundle what its model answers here, for a unit to compare with."""

from collections.abc import Sequence

from device.selftest import SELF_TEST, record_cases
from haulcam.arrays import Pixels
from haulcam.bundle import Bundle

CANDIDATES = 32


def with_self_test(bundle: Bundle, pictures: Sequence[Pixels]) -> Bundle:
    """`bundle` with a self-test made of the clearest of `pictures`."""
    cases = record_cases(bundle, pictures[:CANDIDATES])
    return Bundle.pack(bundle.manifest, bundle.files | {SELF_TEST: cases})
