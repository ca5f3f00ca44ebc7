"""Listening, and running a site beside the rest of a process."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from haulcam.errors import HaulcamError

LOOPBACK = "127.0.0.1"
IP_FREEBIND = 15
STALLED_MS = 120_000
MAX_BODY_BYTES = 256 * 1024
BUFFER_BYTES = 512 * 1024
"""A download waits for its reader once this much is unsent, so it never spills to the disk."""


def listen(host: str, port: int, interface: str = "") -> socket.socket:
    """With an `interface`, only what arrives by it is heard, and `host` need not be up yet."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        if sys.platform != "win32":  # there it would share a port that is in use
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if sys.platform == "linux":
            # A phone that leaves in mid-download must not keep a thread for ever.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_MS)
        if interface:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise HaulcamError(
            f"cannot listen on {interface or host}, port {port}: {error.strerror}"
        ) from error
    return listener


def listen_near(host: str, port: int | None, usual_port: int) -> socket.socket:
    """Listen on `port`; with none, on the usual one, or on any if another program has that."""
    try:
        return listen(host, usual_port if port is None else port)
    except HaulcamError:
        if port is not None:
            raise
        return listen(host, 0)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}{'' if port == 80 else f':{port}'}/"


@contextmanager
def serving(app: Flask, listeners: list[socket.socket], **options: Any) -> Iterator[None]:
    """Answer on `listeners` for the length of the block, and then close them."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is no fault
    channels: dict[int, Any] = {}
    server = create_server(
        app,
        channels,
        sockets=listeners,
        ident="haulcam",
        asyncore_use_poll=True,
        max_request_body_size=MAX_BODY_BYTES,
        outbuf_high_watermark=BUFFER_BYTES,
        **options,
    )
    stop = threading.Event()

    def run() -> None:
        while not stop.is_set():
            wasyncore.loop(1, True, channels, 1)
        wasyncore.close_all(channels)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown(timeout=2)
        stop.set()
        thread.join()
