import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trainer import lookalikes


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=20))
def test_groups_are_the_chains_of_near_copies(steps):
    angles = 0.3 * np.array(steps) / 4  # near-copies are up to six steps apart
    group = lookalikes.groups(unit(np.stack([np.cos(angles), np.sin(angles)], axis=1)))
    order = np.argsort(steps)
    assert ((np.diff(group[order]) != 0) == (np.diff(np.sort(steps)) > 6)).all()


def test_a_copy_is_known_at_any_size_brightness_and_format(tmp_path):
    noise = np.random.default_rng(0).integers(0, 200, (9, 16, 3), np.uint8)
    cv2.imwrite(tmp_path / "a.jpg", cv2.resize(noise, (1280, 720)))
    cv2.imwrite(tmp_path / "b.png", cv2.resize(noise, (320, 180)) + 40)
    a, b = map(lookalikes.signature, sorted(tmp_path.iterdir()))
    assert a @ b > lookalikes.STRICTER[-1]
