"""Loading a TFLite model into LiteRT."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ai_edge_litert.interpreter import Interpreter

from haulcam.errors import HaulcamError


def open_model(content: bytes, threads: int = 1) -> Any:
    """An interpreter on XNNPACK, ready to invoke. One thread makes the least heat per frame."""
    try:
        with silenced_output():  # LiteRT announces its delegate, and has no switch for that
            interpreter = Interpreter(model_content=content, num_threads=threads)
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise HaulcamError(f"the bundle's model does not load ({reason})") from error
    return interpreter


@contextmanager
def silenced_output() -> Iterator[None]:
    """Discard what native libraries write to standard error."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:  # noqa: PTH123
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
