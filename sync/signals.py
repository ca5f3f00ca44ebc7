"""Stopping a service in good order."""

import signal
import threading


def stop_on_signal() -> threading.Event:
    """An event that Ctrl-C and SIGTERM set."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # Not from the handler itself: it may have interrupted a holder of the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
