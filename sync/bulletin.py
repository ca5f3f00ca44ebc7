"""The notices that are waiting for the broker, most urgent first."""

from collections.abc import Callable
from typing import Any

from haulcam.clock import Clock
from sync.notices import ONLINE, Notice, health_notice
from sync.outbox import Outbox

WINDOW = 20
SAVE_EVERY = 100

Readings = Callable[[], dict[str, Any]]


class Bulletin:
    """Notices are written only when there is a link for them, so that they are never stale."""

    def __init__(self, outbox: Outbox, clock: Clock, readings: Readings) -> None:
        self.due: set[str] = set()
        """Any of "alerts", "status", "health" and "summaries"."""
        self.backlog_told = 0
        self.taken = 0
        """How many alerts and summaries the broker has taken."""
        self._outbox = outbox
        self._clock = clock
        self._readings = readings
        self._waiting: dict[str, list[Notice]] = {}
        self._sent: dict[int, tuple[str, Notice]] = {}
        self._unsaved: list[Notice] = []

    @property
    def queued(self) -> bool:
        """Whether a notice has still to be published."""
        return bool(self.due or any(self._waiting.values()))

    @property
    def busy(self) -> bool:
        """Whether a notice has still to be published or confirmed."""
        return self.queued or bool(self._sent)

    def send(self, publish: Callable[[Notice], int | None]) -> None:
        """Fill the window. `publish` returns the message's id, or None if it may not go yet."""
        for kind in ("alerts", "status", "health", "summaries"):
            # What is in flight is not marked yet, and would be fetched a second time.
            in_flight = self._waiting.get(kind) or any(k == kind for k, _ in self._sent.values())
            if kind in self.due and not in_flight:
                self._save()
                self._waiting[kind] = self._write(kind)[::-1]
                self.due.remove(kind)
            waiting = self._waiting.get(kind, [])
            while waiting and len(self._sent) < WINDOW:
                if (message_id := publish(waiting[-1])) is None:
                    return
                self._sent[message_id] = (kind, waiting.pop())

    def confirm(self, unconfirmed: set[int]) -> None:
        """Note that the broker has taken everything but these."""
        for message_id in self._sent.keys() - unconfirmed:
            _, notice = self._sent.pop(message_id)
            if notice.summary or notice.alert:
                self._unsaved.append(notice)
                self.taken += 1
        if len(self._unsaved) >= SAVE_EVERY or not self.busy:
            self._save()

    def interrupt(self) -> None:
        """The link has gone: whatever it did not confirm is due again."""
        self.due |= {kind for kind, waiting in self._waiting.items() if waiting}
        self.due |= {kind for kind, _ in self._sent.values()}
        self._waiting, self._sent = {}, {}
        self._save()

    def _write(self, kind: str) -> list[Notice]:
        if kind == "alerts":
            return self._outbox.alerts()
        if kind == "summaries":
            return self._outbox.summaries()
        if kind == "status":
            return [Notice("status", ONLINE)]
        self.backlog_told = self._outbox.backlog()
        author = self._outbox.author
        return [health_notice(author, self._clock(), self.backlog_told, self._readings())]

    def _save(self) -> None:
        notices, self._unsaved = self._unsaved, []
        if notices:
            self._outbox.published(notices)
