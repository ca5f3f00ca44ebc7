"""The totals of one haul or trip. Boat and shore add them up with the same code."""

from collections import Counter

from msgspec import Struct

from haulcam.clock import LATEST_MS, Stamp
from haulcam.frequencies import LANDING, Tree, branches_of, bump, by_species, leaves
from haulcam.records import (
    Animal,
    Body,
    Correction,
    Effort,
    Mark,
    Period,
    Record,
    Traits,
    Watch,
    traits_as,
)

MAX_MODELS, MAX_QUIET = 20, 200
"""No real haul comes near these. They bound the work that a faulty unit can cause on shore."""

Verdict = tuple[str, str, Traits | None] | None
"""The species, fate and traits that an animal counts with, or None once it is struck."""


def verdict(animal: Animal, correction: Correction | None) -> Verdict:
    if correction and correction.struck:
        return None
    standing = correction or animal
    return (
        standing.species,
        standing.fate,
        traits_as(standing.species, animal.species, animal.traits),
    )


class Summary(Struct):
    """Built record by record. The order in which the records come makes no difference."""

    period: Period
    id: str
    trip: str
    revision: int = 0
    """The number of records that went into it, clock fixes included."""
    first: Stamp | None = None
    last: Stamp | None = None
    """Both are None until there is an animal or a mark made by hand."""
    ended: bool = False
    counts: dict[str, dict[str, int]] = {}
    """By species, then by fate."""
    observed_s: float = 0.0
    blind_s: float = 0.0
    areas: dict[str, int] = {}
    models: list[str] = []
    quiet: list[tuple[Stamp, float]] = []
    """Observed stretches that began after `last`. They count only if more activity follows."""
    effort: tuple[int, int] = (0, 0)
    """The revision that stands, and its pots. Only a haul has any."""
    sizes: Tree = {}
    """By species and fate, then as `branches_of` gives. A trip's are those of its hauls."""

    def add(self, record: Record, body: Body | None) -> None:
        """Take in a record. The effect of a correction is left to `recount`."""
        self.revision += 1
        if isinstance(body, Animal):
            self._count(body.species, body.fate, body.traits, 1)
            if body.model and body.model not in self.models and len(self.models) < MAX_MODELS:
                self.models = sorted([*self.models, body.model])
            self._extend(record)
        elif isinstance(body, Watch):
            # Nobody can tell that hauling had stopped while the camera was blind.
            self.blind_s += body.blind_s
            began = record.stamp.earlier_by(body.observed_s + body.blind_s)
            if self.last and began.lead_ms(self.last) <= 0:
                self.observed_s += body.observed_s
            elif len(self.quiet) < MAX_QUIET:
                self.quiet.append((began, body.observed_s))
            else:
                self.quiet[-1] = (self.quiet[-1][0], self.quiet[-1][1] + body.observed_s)
        elif isinstance(body, Effort) and self.period == "haul":
            self.effort = max(self.effort, (body.revision, body.pots))
        elif isinstance(body, Mark):
            self.ended |= body.event == "end" and body.period == self.period
            if body.by_hand:
                self._extend(record)

    def recount(self, before: Verdict, after: Verdict) -> None:
        """Move one animal from what it counted as to what it counts as now."""
        if before:
            self._count(*before, -1)
        if after:
            self._count(*after, 1)

    def fix_clock(self, fix: Stamp) -> bool:
        """Correct its times by a clock fix, and say whether that changed them."""
        before = self.first, self.last
        self.first, self.last = (stamp and stamp.fixed_by(fix) for stamp in before)
        return (self.first, self.last) != before

    @property
    def total(self) -> int:
        return sum(sum(fates.values()) for fates in self.counts.values())

    @property
    def by_species(self) -> dict[str, int]:
        return {species: sum(fates.values()) for species, fates in self.counts.items()}

    @property
    def sizes_by_species(self) -> Tree:
        return by_species(leaves(self.sizes))

    @property
    def advice(self) -> Counter[str]:
        """How many animals had each advice on landing."""
        parts = (part for fates in self.sizes.values() for part in fates.values())
        return sum((Counter(part.get(LANDING)) for part in parts), Counter())

    @property
    def pots(self) -> int | None:
        return self.effort[1] or None

    @property
    def area(self) -> str:
        """Where most of the activity was."""
        return max(sorted(self.areas), key=self.areas.__getitem__, default="")

    def times(self) -> tuple[int, int, bool] | None:
        """The wall times of the start and the end, and whether they can be trusted."""
        first, last = self.first, self.last
        if first is None or last is None:
            return None
        if first.boot != last.boot:
            return first.wall_ms, last.wall_ms, first.trusted and last.trusted
        # The wall clock may have been stepped in between, so only one reading of it is used.
        span_ms = last.lead_ms(first)
        if first.trusted:
            return first.wall_ms, min(first.wall_ms + span_ms, LATEST_MS), True
        return max(last.wall_ms - span_ms, 0), last.wall_ms, last.trusted

    def _count(self, species: str, fate: str, traits: Traits | None, change: int) -> None:
        bump(self.counts, (species, fate), change)
        if traits and self.period == "haul":
            for branch in branches_of(traits):
                bump(self.sizes, (species, fate, *branch), change)

    def _extend(self, record: Record) -> None:
        stamp = record.stamp
        if record.area:
            self.areas[record.area] = self.areas.get(record.area, 0) + 1
        if self.first is None or stamp.lead_ms(self.first) < 0:
            self.first = stamp
        if self.last is None or stamp.lead_ms(self.last) > 0:
            self.last = stamp
            if self.quiet:
                self.observed_s += sum(s for began, s in self.quiet if began.lead_ms(stamp) <= 0)
                self.quiet = [stretch for stretch in self.quiet if stretch[0].lead_ms(stamp) > 0]
