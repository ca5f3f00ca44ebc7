"""The animals of the last so many minutes, following the ledger and its corrections."""

from collections.abc import Iterator
from itertools import islice

from haulcam.clock import Stamp
from haulcam.records import Animal, Correction
from sync.browsing import last_serial
from sync.ledger import Ledger

STRIDE = 250


class Recent:
    def __init__(self, ledger: Ledger, span_s: float) -> None:
        self.span_s = span_s
        self._ledger = ledger
        self._serial = self._generation = 0
        self._animals: dict[tuple[str, int], tuple[Stamp, str | None]] = {}
        """The species is None for one that is struck."""

    def ages(self) -> Iterator[tuple[float, str]]:
        """The age in seconds and the species of each."""
        self._follow()
        now, old = self._ledger.clock(), []
        for key, (stamp, species) in self._animals.items():
            age_s = now.seconds_since(stamp)
            if age_s is None or abs(age_s) >= self.span_s:
                old.append(key)
            elif species is not None:
                yield max(age_s, 0), species
        for key in old:
            del self._animals[key]

    def _follow(self) -> None:
        ledger = self._ledger
        latest = last_serial(ledger.database)
        if self._generation != ledger.database.generation:  # a salvage numbers them afresh
            self._generation, self._animals = ledger.database.generation, {}
            self._serial = self._start(latest)
        for entry in ledger.entries(self._serial):
            record, self._serial = entry.record, entry.serial
            if isinstance(body := record.body, Animal):
                self._animals[record.stream, record.number] = record.stamp, body.species
            elif (
                isinstance(body, Correction)
                and (key := (body.stream, body.number)) in self._animals
            ):
                self._animals[key] = self._animals[key][0], None if body.struck else body.species

    def _start(self, serial: int) -> int:
        """Go back to a whole stride of old records: one added by hand may be dated earlier."""
        now = self._ledger.clock()
        while serial > 0:
            serial = max(serial - STRIDE, 0)
            entries = islice(self._ledger.entries(serial), STRIDE)
            ages_s = (now.seconds_since(entry.record.stamp) for entry in entries)
            if all(age_s is None or age_s >= self.span_s for age_s in ages_s):
                break
        return serial
