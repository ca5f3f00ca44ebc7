"""A training's saved state: plain arrays in one `.npz`, with no code and no pickle."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from haulcam.errors import HaulcamError
from haulcam.files import write_atomically

FORMAT = 1


def save(path: Path, note: bytes, **groups: Sequence[Any]) -> None:
    """Write lists of arrays by name, and a `note` that says how to use them."""
    arrays = {f"{name}_{n}": x for name, group in groups.items() for n, x in enumerate(group)}
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, note=np.frombuffer(note, np.uint8), **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())


def read_note(path: Path) -> bytes:
    with _opened(path) as saved:
        return bytes(saved["note"])


def read_group(path: Path, name: str, like: Sequence[Any]) -> list[Any]:
    """The arrays saved as `name`, which must have the shapes of those in `like`."""
    with _opened(path) as saved:
        return [saved[f"{name}_{n}"].reshape(np.shape(x)) for n, x in enumerate(like)]


def load_network(path: Path, network: Any) -> None:
    """Give a Keras model the saved weights."""
    network.set_weights(read_group(path, "network", network.get_weights()))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as saved:
            if saved["format"] > FORMAT:
                raise HaulcamError(f"{path}: a newer haulcam wrote this checkpoint")
            yield saved
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise HaulcamError(
            f"{path}: damaged, or not a checkpoint of this network; delete it to start again"
        ) from error
