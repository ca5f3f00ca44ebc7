"""Storing in a bundle what its model answers here, for a unit to compare with."""

from device.selftest import SELF_TEST, record_cases
from device.simulator.scripts import SCENES
from haulcam.bundle import Bundle


def with_self_test(bundle: Bundle) -> Bundle:
    """The pictures are simulated, because a bundle is passed round and training data is not."""
    pictures = []
    for make_scene in SCENES.values():
        scene = make_scene(0, 3)
        animal = scene.truth[0]
        pictures.append(scene.draw((animal.first_frame + animal.last_frame) // 2)[0])
    return Bundle.pack(bundle.manifest, bundle.files | {SELF_TEST: record_cases(bundle, pictures)})
