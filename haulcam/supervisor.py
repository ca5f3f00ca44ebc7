"""Telling systemd that a service is ready, and that it is still getting on."""

import logging
import os
import time
from collections.abc import Callable
from math import inf

log = logging.getLogger(__name__)


class Supervisor:
    """Does nothing in a process that systemd did not start with Type=notify."""

    def __init__(self) -> None:
        self.present = bool(os.environ.get("NOTIFY_SOCKET"))
        ours = self.present and os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
        self.watchdog_s = float(os.environ.get("WATCHDOG_USEC", inf) if ours else inf) / 1e6
        """How long without `progress` before systemd kills the process."""
        self._notify: Callable[[str], object] = lambda message: None
        self._fed_s = -inf
        self._status = ""
        if self.present:
            try:
                from systemd.daemon import notify

                self._notify = notify
            except ModuleNotFoundError:
                log.warning("Cannot answer systemd: install python3-systemd or systemd-python")

    def ready(self) -> None:
        self._send("READY=1")

    def progress(self) -> None:
        """Call this for real work done, never from a timer."""
        if self.watchdog_s < inf and time.monotonic() - self._fed_s > self.watchdog_s / 10:
            self._fed_s = time.monotonic()
            self._send("WATCHDOG=1")

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        if text != self._status:
            self._status = text
            self._send(f"STATUS={' '.join(text.split())}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        try:
            self._notify(message)
        except OSError as error:
            log.warning("Cannot answer systemd: %s", error)
