"""How many animals had each length, sex and so on: counts in a tree, such as JSON holds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from haulcam.landing import OVERSIZED, UNDERSIZED
from haulcam.records import Traits

LENGTHS, ATTRIBUTES, LANDING, NOT_MEASURED = "lengths_mm", "attributes", "landing", "not_measured"

Tree = dict[str, Any]
"""Names lead to further trees, and at last to a number of animals, which is never 0."""
Branch = tuple[str, ...]
Leaf = tuple[Branch, int]


def bump(tree: Tree, branch: Branch, change: int) -> None:
    """Add to one count. The same changes, in any order, give the same tree."""
    name = branch[0]
    if len(branch) == 1:
        tree[name] = tree.get(name, 0) + change
    else:
        bump(tree.setdefault(name, {}), branch[1:], change)
    if not tree[name]:
        del tree[name]


def leaves(tree: Tree, above: Branch = ()) -> Iterator[Leaf]:
    for name, below in tree.items():
        if isinstance(below, dict):
            yield from leaves(below, (*above, name))
        else:
            yield (*above, name), below


def branches_of(traits: Traits) -> Iterator[Branch]:
    """Where an animal counts. A length goes to the millimetre below, as on a gauge."""
    for measurement, length_mm in traits.lengths_mm.items():
        yield LENGTHS, measurement, traits.sex, str(int(length_mm))
    for name, value in traits.attributes.items():
        yield ATTRIBUTES, name, value
    if traits.landing:
        yield LANDING, traits.landing
    if traits.not_measured and not traits.lengths_mm:
        yield NOT_MEASURED, traits.not_measured


def in_order(leaf: Leaf) -> tuple[Branch, int, str]:
    """A key that sorts by name, and lengths by their number."""
    branch = leaf[0]
    return branch[:-1], len(branch[-1]) if branch[-1].isdigit() else 0, branch[-1]


def in_brief(parts: Tree) -> str:
    """One species' part of a tree, in brackets to follow its count; or nothing."""
    lengths = parts.get(LENGTHS, {}).values()
    notes = {"measured": max((sum(n for _, n in leaves(one)) for one in lengths), default=0)}
    notes |= {f"not measured: {why}": n for why, n in parts.get(NOT_MEASURED, {}).items()}
    notes |= {name: parts.get(LANDING, {}).get(name, 0) for name in (UNDERSIZED, OVERSIZED)}
    notes |= {" ".join(branch): n for branch, n in leaves(parts.get(ATTRIBUTES, {}))}
    brief = ", ".join(f"{number} {note}" for note, number in notes.items() if number)
    return f" ({brief})" if brief else ""


def by_species(found: Iterable[Leaf]) -> Tree:
    """Add up, whatever their fate, leaves whose branches start with a species and a fate."""
    sums: Counter[Branch] = Counter()
    for branch, count in found:
        sums[branch[:1] + branch[2:]] += count
    tree: Tree = {}
    for branch, count in sorted(sums.items(), key=in_order):
        bump(tree, branch, count)
    return tree
