"""A short run of the fuzzer, and what long ones found. See `python -m benchmarks.fuzz`."""

import json
import tomllib
from itertools import permutations

import pytest

from haulcam.edits import UNSET, edited
from haulcam.errors import HaulcamError
from tests.limits.targets import TARGETS, try_once

ATTEMPTS = {"labels": 400, "cards": 40, "bundles": 60}


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_taken_soundly_or_refused_in_one_line(tmp_path, name):
    attempt = TARGETS[name](tmp_path)
    assert any([try_once(attempt, seed) for seed in range(ATTEMPTS.get(name, 150))])  # noqa: C419


KEYS = {"profile": "chute", "gate": False, "min_score": 0.5}


@pytest.mark.parametrize("order", list(permutations(KEYS)))
@pytest.mark.parametrize("present", [1, 2, 3])
@pytest.mark.parametrize("removed", [1, 2, 3])
def test_dotted_settings_can_be_removed_and_set_in_one_change(order, present, removed):
    lines = (f"counting.{key} = {json.dumps(KEYS[key])}\n" for key in list(KEYS)[:present])
    kept = {key: KEYS[key] for key in order[removed:]}
    changes = {"counting": dict.fromkeys(order[:removed], UNSET) | kept}
    values = tomllib.loads(edited("".join(lines) + 'vessel = "Gull"\n[camera]\nfps = 5\n', changes))
    assert values.pop("counting", {}) == kept
    assert values == {"vessel": "Gull", "camera": {"fps": 5}}


def test_a_null_among_a_cards_settings_is_refused():
    with pytest.raises(HaulcamError, match="not valid TOML"):
        edited("", {"vessel": None})
