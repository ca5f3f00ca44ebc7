"""A file that is sent while it is being written, in flat memory."""

import io
import re
import threading
from collections.abc import Callable, Iterable
from typing import IO, Any

from flask import Response
from werkzeug.exceptions import ServiceUnavailable

from haulcam.web.site import HEADERS

AT_ONCE = 2
"""Each download keeps a thread, and the pages need the rest."""
CHUNK_BYTES = 64 * 1024
TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "pdf": "application/pdf",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}

_turns = threading.BoundedSemaphore(AT_ONCE)


class Download(Response):
    """If `write` fails, the connection is cut: half a file never passes for a whole one."""

    def __init__(self, name: str, write: Callable[[IO[bytes]], None]) -> None:
        super().__init__(iter(()), mimetype=TYPES[name.rpartition(".")[2]])
        self.headers.set("Content-Disposition", "attachment", filename=re.sub(r"[^\w.]", "-", name))
        self._write = write

    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] == "HEAD":
            return super().__call__(environ, start_response)
        if not _turns.acquire(timeout=2):
            busy = ServiceUnavailable("Other downloads are under way. Try again.", retry_after=30)
            response = busy.get_response()
            response.headers.update(HEADERS)
            return response(environ, start_response)
        try:
            _, status, headers = self.get_wsgi_response(environ)
            out = io.BufferedWriter(_Wire(start_response(status, headers)), CHUNK_BYTES)
            try:
                self._write(out)
                out.flush()
            finally:
                out.raw.close()  # what a failure left in the buffer is dropped
        finally:
            _turns.release()
        return []


class _Wire(io.RawIOBase):
    """WSGI's `write`, as a file."""

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._send(bytes(data))
        return len(data)
