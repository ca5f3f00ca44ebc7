from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.trainer.test_lookalikes import unit
from trainer import lookalikes
from trainer.dataset import Sample
from trainer.holdout import hold_out


def split(group, scene=None, classes=None, share=0.08, seed=0):
    """Hold out from pictures that are alike within a group, and a little within a scene."""
    rng, group = np.random.default_rng(seed), np.asarray(group)
    scene = np.zeros_like(group) if scene is None else scene
    vectors = (
        2 * rng.normal(size=(scene.max() + 1, 48))[scene]
        + rng.normal(size=(group.max() + 1, 48))[group]
    )
    samples = [
        Sample(Path("a.jpg"), np.zeros((len(ids), 4)), np.array(ids, int))
        for ids in classes or [[0]] * len(group)
    ]
    return hold_out(samples, unit(vectors), group, share)


def test_a_fixed_camera_is_grouped_by_animal_and_not_by_its_table():
    rng = np.random.default_rng(0)
    animal = rng.permutation(np.arange(1200) // 4)
    table, animals = rng.normal(size=384), rng.normal(size=(300, 384))
    vectors = unit(table + 0.2 * animals[animal] + 0.02 * rng.normal(size=(1200, 384)))
    assert (vectors @ vectors.T).min() > lookalikes.ALIKE
    held = split(lookalikes.groups(vectors), share=0.1)
    assert len(held) == 120
    assert not set(animal[held]) & set(np.delete(animal, held))


def test_a_few_long_clips_are_held_out_whole():
    clip = np.arange(1000) // 125
    held = split(clip)
    assert (len(held), len(set(clip[held]))) == (125, 1)


@pytest.mark.parametrize("clips", [2, 8])
def test_stills_among_long_clips_mostly_stay_in_training(clips):
    group = np.concatenate([np.arange(900) % clips, clips + np.arange(100)])
    held = split(group, scene=(group >= clips).astype(int))
    assert 0 < (held >= 900).sum() < 40
    assert not set(group[held]) & set(np.delete(group, held))


@pytest.mark.parametrize("seed", range(5))
def test_rare_scenes_and_classes_stay_in_training_and_crowds_get_their_share(seed):
    order = np.random.default_rng(seed).permutation(800)
    rare_scene, rare_class, crowded = order[:10], order[10:12], order[12:62]
    group, scene, classes = np.arange(800), np.zeros(800, int), [[0]] * 800
    group[rare_scene], scene[rare_scene] = rare_scene.min(), 1
    for index in rare_class:
        classes[index] = [1]
    for index in crowded:
        classes[index] = [0] * 6
    held = split(group, scene, classes, seed=seed)
    assert not np.isin(order[:12], held).any()
    assert 3 <= np.isin(crowded, held).sum() <= 5


@settings(max_examples=30)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=200))
def test_holding_out_leaves_pictures_on_both_sides(group):
    held = split(group)
    assert 0 < len(set(held)) == len(held) <= len(group) / 2
