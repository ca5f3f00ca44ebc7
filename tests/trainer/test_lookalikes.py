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


def test_a_fixed_camera_is_grouped_by_animal_and_not_by_its_table():
    rng = np.random.default_rng(0)
    animal = rng.permutation(np.arange(1200) // 4)
    table, animals = rng.normal(size=384), rng.normal(size=(300, 384))
    vectors = unit(table + 0.2 * animals[animal] + 0.02 * rng.normal(size=(1200, 384)))
    assert (vectors @ vectors.T).min() > lookalikes.ALIKE
    held = lookalikes.hold_out(lookalikes.groups(vectors), 0.1)
    assert len(held) == 120
    assert not set(animal[held]) & set(np.delete(animal, held))


def test_a_few_long_clips_are_held_out_whole():
    clip = np.arange(1000) // 125
    held = lookalikes.hold_out(clip, 0.08)
    assert (len(held), len(set(clip[held]))) == (125, 1)


@given(st.lists(st.integers(0, 30), min_size=2, max_size=200))
def test_holding_out_leaves_pictures_on_both_sides(group):
    held = lookalikes.hold_out(np.array(group), 0.08)
    assert 0 < len(set(held)) == len(held) <= len(group) / 2


def test_a_copy_is_known_at_any_size_brightness_and_format(tmp_path):
    noise = np.random.default_rng(0).integers(0, 200, (9, 16, 3), np.uint8)
    cv2.imwrite(tmp_path / "a.jpg", cv2.resize(noise, (1280, 720)))
    cv2.imwrite(tmp_path / "b.png", cv2.resize(noise, (320, 180)) + 40)
    a, b = map(lookalikes.signature, sorted(tmp_path.iterdir()))
    assert a @ b > lookalikes.STRICTER[-1]
