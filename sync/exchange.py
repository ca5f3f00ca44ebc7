"""The boat's side of the protocol, with no socket and no clock of its own.

A round is an offer, then a window of batches for whatever the answer shows to be missing. After
any loss the boat starts a new round: that costs one small message, and shore says where to resume.
"""

import math
import secrets
from collections import deque

import msgspec

from sync.backoff import Backoff
from sync.batch import Batch, Span, encode_batch
from sync.outbox import Outbox
from sync.protocol import MAX_MESSAGE_BYTES, Offer, ProtocolError, Receipt, check_size

WINDOW = 4
FIRST_WAIT_S = 2.0
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 50, 250, 4000
QUICK_S, SLOW_S = 2.0, 8.0
"""A receipt sooner than the first doubles the batches, and one later than the second halves them,
so that little is in flight when a poor link drops."""
LIVELY_S, LIVELY_WAIT_S = 120.0, 4.0
"""For this long after progress, waits stay short: a poor link that works must not be wasted."""


class Exchange:
    def __init__(self, outbox: Outbox, longest_wait_s: float) -> None:
        self.active = False
        """True from `begin` until shore has acknowledged all that the last offer stood for."""
        self.gone_back = False
        """Set when shore turns out to have lost records; for the caller to clear."""
        self.advances = 0
        """How many times shore has acknowledged something new."""
        self._outbox = outbox
        self._longest_wait_s = longest_wait_s
        self._advanced_at = -math.inf
        self._backoff = Backoff(FIRST_WAIT_S)
        self._batch_size = FIRST_BATCH
        self._round_trip_s = 0.0
        self._deadline = 0.0
        """When the next offer goes, unless a receipt comes first."""
        self._offer: Offer | None = None
        self._again = False
        self._missing: dict[str, Span] = {}
        self._unsent: deque[Span] = deque()
        self._sent_at: dict[str, float] = {}

    @property
    def awaiting(self) -> bool:
        """Whether a message is in flight."""
        return bool(self._sent_at)

    def longest_wait_s(self, now: float) -> float:
        """The most to wait before another attempt that costs bytes."""
        lively = now - self._advanced_at < LIVELY_S
        return min(self._longest_wait_s, LIVELY_WAIT_S) if lively else self._longest_wait_s

    def request(self) -> None:
        """Ask for a round: now, or after the one under way."""
        if self.active:
            self._again = True
        else:
            self.begin()

    def begin(self) -> None:
        """Start a new round, and forget whatever is in flight."""
        self.active = True
        self._deadline = -math.inf
        self._offer = None
        self._unsent.clear()
        self._sent_at.clear()

    def next_message(
        self, now: float, room_bytes: int = MAX_MESSAGE_BYTES
    ) -> tuple[str, bytes] | None:
        """The leaf and payload to publish now, if there is one."""
        if self._unsent and len(self._sent_at) < WINDOW:
            return self._next_batch(now, min(room_bytes, MAX_MESSAGE_BYTES))
        if not self.active or now < self._deadline:
            return None
        # An offer is repeated as it was, so that a slow answer to it still counts.
        if not self._offer:
            if self._sent_at:
                self._resize(0.5)
            self.begin()
            self._again = False
            self._offer = self._outbox.offer(secrets.token_hex(4))
        self._sent_at[self._offer.id] = now
        self._wait(now, self._backoff.wait_s(self.longest_wait_s(now)))
        return "offer", msgspec.json.encode(self._offer)

    def receive(self, receipts: list[Receipt], now: float) -> None:
        """Take in receipts. One that answers nothing in flight is stale, or a clone's."""
        marks: dict[str, int] = {}
        answered = False
        for receipt in receipts:
            if self._offer and not receipt.checkpoint:
                continue
            if (sent_at := self._sent_at.pop(receipt.answers, None)) is None:
                continue
            answered, round_trip_s = True, now - sent_at
            self._round_trip_s = round_trip_s
            if self._offer:
                self._agree(self._offer, receipt, now)
            else:
                self._resize(2 if round_trip_s < QUICK_S else 0.5 if round_trip_s > SLOW_S else 1)
                marks |= self._tick_off(receipt.marks)
        if marks:
            self._outbox.acknowledge(marks)
            self._advance(now)
            self._wait(now, FIRST_WAIT_S)
        # If all is answered and some is still missing, the deadline brings the next round. Going
        # at once would loop, at the boat's expense, against a shore that keeps nothing.
        if answered and not self._missing:
            self._backoff.reset()
            self.begin()
            self.active = self._again

    def _agree(self, offer: Offer, receipt: Receipt, now: float) -> None:
        agreement = self._outbox.agree(offer, receipt)
        self._offer = None
        self._missing = {span.stream: span for span in agreement.missing}
        self._unsent = deque(agreement.missing)
        self._again |= not agreement.whole
        self.gone_back |= agreement.gone_back
        if agreement.gone_on:
            self._advance(now)

    def _tick_off(self, marks: dict[str, int]) -> dict[str, int]:
        """The marks that are news."""
        news = {}
        for stream, mark in marks.items():
            if (span := self._missing.get(stream)) and mark >= span.first:
                news[stream] = mark
                self._missing[stream] = span._replace(first=mark + 1)
                if mark >= span.last:
                    del self._missing[stream]
        return news

    def _next_batch(self, now: float, room_bytes: int) -> tuple[str, bytes]:
        batch_id, size = secrets.token_hex(4), self._batch_size
        while True:
            spans, rest = _split(self._unsent, size)
            try:
                payload = encode_batch(Batch(batch_id, *self._outbox.read(spans)))
                check_size(payload, room_bytes)
                break
            except ProtocolError:
                size //= 2  # one record is always small enough
        self._unsent = rest
        self._sent_at[batch_id] = now
        self._deadline = max(self._deadline, now + FIRST_WAIT_S + 2 * self._round_trip_s)
        return "batch", payload

    def _advance(self, now: float) -> None:
        self._advanced_at = now
        self.advances += 1
        self._backoff.reset()

    def _wait(self, now: float, wait_s: float) -> None:
        self._deadline = now + wait_s + 2 * min(self._round_trip_s, SLOW_S)

    def _resize(self, factor: float) -> None:
        self._batch_size = min(max(int(self._batch_size * factor), SMALLEST_BATCH), LARGEST_BATCH)


def _split(spans: deque[Span], count: int) -> tuple[list[Span], deque[Span]]:
    """The first `count` numbers, and the rest."""
    taken, rest = [], spans.copy()
    while rest and count:
        span = rest.popleft()
        last = min(span.last, span.first + count - 1)
        taken.append(span._replace(last=last))
        count -= last - span.first + 1
        if last < span.last:
            rest.appendleft(span._replace(first=last + 1))
    return taken, rest
