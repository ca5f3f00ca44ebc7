"""The simulator as a network camera on this machine, at the pace of life."""

import itertools
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from device.pictures import encode_jpeg
from device.simulator.scripts import table

ANIMALS_A_SCENE = 200
HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
PART = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


@contextmanager
def simulated_camera() -> Iterator[str]:
    """Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=_serve, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"


def _serve(listener: socket.socket) -> None:
    seeds = itertools.count(1)
    while listener.fileno() >= 0:
        with suppress(OSError), listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(HEAD)
            for seed in seeds:
                start_s = time.monotonic()
                for frame in table(seed, ANIMALS_A_SCENE):
                    jpeg = encode_jpeg(frame.pixels)
                    time.sleep(max(start_s + frame.time_s - time.monotonic(), 0))
                    client.sendall(PART % (len(jpeg), jpeg))
