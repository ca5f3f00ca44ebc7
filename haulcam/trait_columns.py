"""An animal's traits as columns of a table, the same in every export."""

from collections.abc import Iterable, Sequence

from haulcam.frequencies import ATTRIBUTES, LENGTHS, Branch
from haulcam.records import SEX, Traits

Cell = str | float | None


class TraitColumns:
    """Some that are always there, and one for each further measurement and attribute."""

    def __init__(self, branches: Iterable[Branch], before: Sequence[str]) -> None:
        """`branches` are those of the traits to come; `before` are the table's other columns."""
        named = {branch[:2] for branch in branches}
        self._lengths = sorted(name for topic, name in named if topic == LENGTHS)
        self._others = sorted({name for topic, name in named if topic == ATTRIBUTES} - {SEX})
        self.names: list[str] = []
        wanted = [f"{name}_mm" for name in self._lengths]
        for name in [SEX, "landing", "not_measured", "area_mm2", *wanted, *self._others]:
            while name in before or name in self.names:
                name += "_"
            self.names.append(name)
        self._blank: list[Cell] = [None] * len(self.names)

    def cells(self, traits: Traits | None) -> list[Cell]:
        if traits is None:
            return self._blank
        return [
            traits.attributes.get(SEX),
            traits.landing or None,
            traits.not_measured or None,
            traits.area_mm2,
            *map(traits.lengths_mm.get, self._lengths),
            *map(traits.attributes.get, self._others),
        ]
