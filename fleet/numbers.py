"""Which numbers of a stream shore has, in whatever order they came."""

import bisect
from dataclasses import dataclass

import msgspec

from sync.protocol import ProtocolError

MAX_RANGES = 5000

Ranges = list[tuple[int, int]]
"""Inclusive, sorted, and neither overlapping nor touching."""
_decoder = msgspec.json.Decoder(Ranges)


@dataclass
class StreamNumbers:
    id: int
    held: Ranges
    lost: Ranges
    """Numbers that a boat has given up. They are still taken if a copy of its card has them."""
    changed: bool = False

    @classmethod
    def parse(cls, stream_id: int, held: str, lost: str) -> "StreamNumbers":
        return cls(stream_id, _decoder.decode(held), _decoder.decode(lost))

    @property
    def mark(self) -> int:
        """The highest number up to which nothing more is to come."""
        known = _merge(self.held + self.lost)
        return known[0][1] if known and known[0][0] == 1 else 0

    def claim(self, first: int, last: int) -> Ranges:
        """Hold these numbers, and return those among them that are new."""
        new, start = [], first
        index = bisect.bisect_left(self.held, first, key=lambda held: held[1])
        for held_first, held_last in self.held[index:]:
            if held_first > last:
                break
            if held_first > start:
                new.append((start, held_first - 1))
            start = held_last + 1
        if start <= last:
            new.append((start, last))
        if new:
            self.held, self.changed = _merge(self.held + new), True
        return new

    def give_up(self, ranges: Ranges) -> None:
        self.lost, self.changed = _merge(self.lost + ranges), True

    @property
    def missing(self) -> int:
        """How many records were given up and never came."""
        return _size(_merge(self.held + self.lost)) - _size(self.held)


def _size(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


def _merge(ranges: Ranges) -> Ranges:
    merged: Ranges = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    if len(merged) > MAX_RANGES:
        raise ProtocolError(f"a stream is in more than {MAX_RANGES} pieces")
    return merged
