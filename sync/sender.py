"""The boat's sender: when to connect, what goes first, and what to do when it fails."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from haulcam.errors import HaulcamError
from haulcam.settings import Sync
from sync import protocol
from sync.backoff import Backoff
from sync.broker import Broker
from sync.budget import Budget
from sync.bulletin import Bulletin, Readings
from sync.database import LedgerError
from sync.exchange import Exchange
from sync.ledger import Ledger
from sync.link import SILENCE_S, TLS_BYTES, Link, Message, UnreachableError, payload_room
from sync.notices import OFFLINE, Author, Notice
from sync.outbox import Outbox

KEEPALIVE_S = 600
LOOK_S = 0.5
LONGEST_FREE_WAIT_S = 45
"""An attempt with no signal is free, and signal may last only two minutes."""
LONGEST_PAID_WAIT_S = 600
LONGEST_ONCE_WAIT_S = 4
LEAST_ROOM_BYTES = 5000
"""Enough for the largest offer, notice or single record."""
NO_NEWS = {"watch"}
"""Kinds of record that wait for other news, or for the heartbeat."""
DEFAULTS = Sync()

log = logging.getLogger(__name__)


class Sender:
    """`readings` gives further fields for the health message."""

    def __init__(
        self,
        ledger: Ledger,
        author: Author,
        broker: Broker,
        settings: Sync = DEFAULTS,
        readings: Readings = dict,
    ) -> None:
        self._settings = settings
        self._unit = author.unit
        self._outbox = Outbox(ledger.database, author)
        self._budget = Budget(ledger.database, ledger.clock, settings.daily_bytes)
        self._bulletin = Bulletin(self._outbox, ledger.clock, readings)
        self._exchange = Exchange(self._outbox, LONGEST_PAID_WAIT_S)
        will = Message(self._topic("status"), OFFLINE, retained=True)
        self._link = Link(broker, [self._topic("receipt")], KEEPALIVE_S, will)
        self._free_backoff, self._paid_backoff = Backoff(0.5), Backoff(0.5)
        self._once = False
        self._retry_at = self._news_at = self._heartbeat_at = -math.inf
        self._serial, _ = self._outbox.news(sys.maxsize)
        self._generation = 0
        self._has_news = False
        self._fault = ""

    def run(self, stop: threading.Event, go_on: Callable[[], bool] = lambda: True) -> None:
        """Keep shore up to date until `stop` is set, or `go_on`, asked at each turn, says no."""
        try:
            while not stop.is_set() and go_on():
                self._turn(stop)
        finally:
            self._hang_up()

    def tell_health(self) -> None:
        """Have health published now, and not only with the next heartbeat."""
        self._bulletin.due.add("health")

    def run_once(self, patience_s: float = 60) -> None:
        """Return when shore has acknowledged everything; fail after so long with no progress."""
        self._once = True
        self._exchange = Exchange(self._outbox, LONGEST_ONCE_WAIT_S)
        self._schedule(time.monotonic())
        never, progress, deadline = threading.Event(), None, 0.0
        try:
            while self._exchange.active or self._bulletin.busy:
                now = time.monotonic()
                if progress != (latest := self._progress()):
                    progress, deadline = latest, now + patience_s
                if not self._wanted() and not self._exchange.awaiting:
                    raise self._failure("today's sync.daily_bytes are spent")
                if now >= deadline:
                    cause = self._fault or "the broker answers, but `haulcam fleet serve` does not"
                    raise self._failure(f"no progress for {patience_s:g} s: {cause}")
                self._link.silence_s = min(SILENCE_S, deadline - now + LOOK_S)
                self._turn(never)
        finally:
            self._hang_up()

    def _turn(self, stop: threading.Event) -> None:
        try:
            now = time.monotonic()
            if not self._once:
                self._schedule(now)
            if not self._link.is_open and now >= self._retry_at and self._wanted():
                self._connect()
            if self._link.is_open:
                self._converse()
            else:
                stop.wait(min(LOOK_S, self._retry_at - now) if now < self._retry_at else LOOK_S)
        except Exception as error:  # whatever went wrong, the outbox must still drain
            self._recover(error)
            stop.wait(0.1)

    def _schedule(self, now: float) -> None:
        self._serial, kinds = self._outbox.news(self._serial)
        self._has_news |= bool(kinds - NO_NEWS)
        if "alert" in kinds:
            self._bulletin.due.add("alerts")
        if now >= self._heartbeat_at or self._generation != self._outbox.database.generation:
            # A ledger that has been replaced numbers its serials afresh.
            self._generation = self._outbox.database.generation
            self._heartbeat_at = now + self._settings.heartbeat_minutes * 60
            self._bulletin.due |= {"alerts", "status", "health"}
        elif self._has_news and now >= self._news_at:
            self._news_at = now + self._settings.interval_s
        else:
            return
        self._has_news = False
        self._bulletin.due.add("summaries")
        self._exchange.request()

    def _connect(self) -> None:
        self._link.open()
        self._free_backoff.reset()
        self._bulletin.due.add("status")
        self._exchange.begin()
        if self._fault and not self._once:
            log.info("Connected to %s again", self._link.broker)
        self._fault = ""

    def _converse(self) -> None:
        link, bulletin, exchange = self._link, self._bulletin, self._exchange
        progress, was_active = self._progress(), exchange.active
        bulletin.send(self._publish)
        while not bulletin.queued and (room := self._room(backlog=True)) >= LEAST_ROOM_BYTES:
            if not (sending := exchange.next_message(time.monotonic(), payload_room(room))):
                break
            leaf, payload = sending
            # The broker's confirmation of an offer tells a dead link from an absent shore.
            link.publish(Message(self._topic(leaf), payload), qos=int(leaf == "offer"))
        messages = link.poll(LOOK_S)
        bulletin.confirm(link.unconfirmed)
        exchange.receive(_receipts(messages), time.monotonic())
        if exchange.gone_back:
            log.warning("Shore has lost records that it had acknowledged; sending them again")
            self._outbox.unpublish()  # its broker may be new too
            bulletin.due.add("summaries")
            exchange.gone_back = False
        if was_active and not exchange.active:
            self._paid_backoff.reset()
            if bulletin.backlog_told:
                bulletin.due.add("health")
        elif progress != self._progress():
            self._paid_backoff.reset()
        self._charge()
        if self._room() < LEAST_ROOM_BYTES and not link.unconfirmed:
            self._hang_up()

    def _publish(self, notice: Notice) -> int | None:
        if self._room() < LEAST_ROOM_BYTES:
            return None
        return self._link.publish(
            Message(self._topic(notice.leaf), notice.payload, notice.retain), 1
        )

    def _recover(self, error: Exception) -> None:
        if self._fault != str(error) and not self._once:
            expected = isinstance(error, HaulcamError)
            log.warning("%s; will try again", error, exc_info=not expected)
        self._fault = str(error)
        backoff, longest_s = self._paid_backoff, self._exchange.longest_wait_s(time.monotonic())
        if isinstance(error, UnreachableError):
            backoff, longest_s = self._free_backoff, LONGEST_FREE_WAIT_S
        wait_s = backoff.wait_s(LONGEST_ONCE_WAIT_S if self._once else longest_s)
        self._retry_at = time.monotonic() + wait_s
        self._link.close()
        self._hang_up()

    def _hang_up(self) -> None:
        self._link.leave()
        if self._exchange.active:
            self._exchange.begin()
        with suppress(LedgerError):  # at worst, a notice is sent twice
            self._bulletin.interrupt()
            self._charge()

    def _wanted(self) -> bool:
        """Whether there is something to send, and the budget has room for it."""
        needed = LEAST_ROOM_BYTES + (0 if self._link.is_open else TLS_BYTES)
        if self._bulletin.busy:
            return self._room() >= needed
        return self._exchange.active and self._room(backlog=True) >= needed

    def _room(self, backlog: bool = False) -> int:
        return self._budget.room_bytes(backlog) - self._link.billed_bytes

    def _charge(self) -> None:
        billed, self._link.billed_bytes = self._link.billed_bytes, 0
        self._budget.spend(billed)

    def _progress(self) -> int:
        return self._exchange.advances + self._bulletin.taken

    def _failure(self, cause: str) -> HaulcamError:
        return HaulcamError(f"{cause}; {self._outbox.backlog()} records are still to send")

    def _topic(self, leaf: str) -> str:
        return protocol.topic(self._unit, leaf)


def _receipts(messages: list[Message]) -> list[protocol.Receipt]:
    receipts = []
    for message in messages:
        try:
            receipts.append(protocol.decode(message.payload, protocol.Receipt))
        except protocol.ProtocolError as error:
            log.warning("Ignored a receipt that cannot be read: %s", error)
    return receipts
