import pytest

from haulcam.landing import advise, idle_rules
from haulcam.records import Traits
from haulcam.settings import Landing
from haulcam.stages import Outline
from haulcam.trait_columns import TraitColumns

RULES = [
    Landing("Brown crab", "carapace width", min_mm=140),
    Landing("brown crab", "carapace_width", "male", min_mm=160),
    Landing("lobster", "carapace_length", min_mm=90, max_mm=200),
    Landing("lobster", "carapace_length", "female", max_mm=145),
    Landing("spider crab", "carapace_length", "male", min_mm=130),
]


@pytest.mark.parametrize(
    ("species", "sex", "length_mm", "advice"),
    [
        ("brown_crab", "female", 139.9, "undersized"),
        ("brown_crab", "female", 140, "check"),
        ("brown_crab", "F", 150, "within"),
        ("brown_crab", "Male", 150, "undersized"),
        ("brown_crab", "unknown", 130, "undersized"),
        ("brown_crab", "unknown", 150, "check"),
        ("brown_crab", None, 170, "within"),
        ("lobster", "female", 80, "undersized"),
        ("lobster", "female", 150, "oversized"),
        ("lobster", "male", 150, "within"),
        ("lobster", "unknown", 150, "check"),
        ("spider crab", "female", 100, ""),
        ("spider crab", "unknown", 100, "check"),
        ("cod", "male", 100, ""),
    ],
)
def test_advice(species, sex, length_mm, advice):
    lengths_mm = dict.fromkeys(["carapace_width", "carapace_length"], length_mm)
    assert advise(RULES, species, Traits(lengths_mm, None, {"sex": sex} if sex else {})) == advice


def test_an_animal_is_not_passed_on_a_length_that_was_not_measured():
    rules = [Landing("crab", "width", min_mm=100), Landing("crab", "length", min_mm=70)]
    assert advise(rules, "crab", Traits({"width": 150})) == ""
    assert advise(rules, "crab", Traits({"width": 90})) == "undersized"


def test_rules_that_a_model_cannot_apply_are_named():
    stages = [Outline(file="a", side=32, margin=0, classes=["crab"], least_confidence=0.5)]
    rules = [Landing(*names, min_mm=9) for names in (("Crab", "body length"), ("crab", "width"))]
    assert [reason for _, reason in idle_rules([*rules, RULES[2]], ["crab"], stages)] == [
        "the model does not measure width of crab, only body_length",
        "the model does not know lobster",
    ]


def test_an_attribute_cannot_take_the_name_of_another_column():
    columns = TraitColumns([("attributes", "fate", "x"), ("attributes", "landing", "y")], ["fate"])
    assert columns.names[-2:] == ["fate_", "landing_"]
