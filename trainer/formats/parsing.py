"""Opening label files within limits, and keeping their line numbers. Faults are `ValueError`s."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import msgspec
import yaml

from haulcam.toml import MAX_DEPTH
from trainer.formats.problems import LineError

T = TypeVar("T")

LARGEST_MB = {".json": 256, ".xml": 64, ".yaml": 0.25, ".yml": 0.25}
LARGEST_TEXT_MB = 32
MOST_LINES = 1_000_000
"""Of a text file, and the most elements of an XML file: each costs far more than its bytes."""
LINE = " line"
"""Where an XML element keeps its line: no attribute in a file can have this name."""


def read_bytes(file: Path) -> bytes:
    limit = LARGEST_MB.get(file.suffix.lower(), LARGEST_TEXT_MB)
    if file.stat().st_size > limit * 2**20:
        raise ValueError(f"larger than {limit} MB, the limit for a {file.suffix} label file")
    return file.read_bytes()


def read_text(file: Path) -> str:
    content = read_bytes(file)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LineError("not UTF-8 text; save it as UTF-8", line) from error


def read_lines(file: Path) -> list[tuple[int, str]]:
    """Numbered and trimmed, without empty lines and comments."""
    text = read_text(file)
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise ValueError(f"more than {MOST_LINES:,} lines")
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_yaml(file: Path) -> Any:
    """Every value stays text, so a class named `no` is one. Aliases are shared, never expanded."""
    text, depth = read_text(file), 0
    for bracket in re.findall(r"[][{}]", text):  # PyYAML looks at every open one at every token
        depth = depth + 1 if bracket in "[{" else max(depth - 1, 0)
        if depth > MAX_DEPTH:
            raise ValueError(f"nested more than {MAX_DEPTH} deep")
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise LineError(f"not valid YAML ({error.problem})", line) from error
    except (yaml.YAMLError, RecursionError, OverflowError) as error:
        raise ValueError(f"not valid YAML ({error})") from error


class Json(Generic[T]):
    """A JSON file as `kind`, whose lists of `msgspec.Raw` are decoded item by item."""

    def __init__(self, file: Path, kind: type[T]) -> None:
        self._content = read_text(file).encode()
        try:
            self.value = msgspec.json.decode(self._content, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, RecursionError) as error:
            byte = re.search(r"byte (\d+)", str(error))
            line = self._content.count(b"\n", 0, int(byte[1]) if byte else None) + 1
            raise LineError(f"not valid JSON ({error})", line) from error

    def numbered(self, items: Sequence[msgspec.Raw]) -> Iterator[tuple[int, msgspec.Raw]]:
        """Each item of one of the file's lists, with the line on which it starts."""
        line, place, end = 1, 0, 0
        for item in items:
            start = self._content.find(bytes(item), end)
            line += self._content.count(b"\n", place, start)
            place, end = start, start + len(item)
            yield line, item


def decode(item: msgspec.Raw, kind: type[T]) -> T:
    """Numbers may be written as text."""
    try:
        return msgspec.json.decode(item, type=kind, strict=False)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def read_xml(file: Path) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()
    elements = itertools.count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if next(elements) > MOST_LINES:
            raise LineError(f"more than {MOST_LINES:,} elements", parser.CurrentLineNumber)
        builder.start(tag, {**attributes, LINE: str(parser.CurrentLineNumber)})

    def refuse(*_: object) -> None:
        message = "has a DTD of its own, which no labelling tool writes and which could be huge"
        raise LineError(message, parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(read_bytes(file), True)
    except expat.ExpatError as error:
        raise LineError(f"not valid XML ({expat.ErrorString(error.code)})", error.lineno) from error
    except LookupError as error:
        raise LineError(str(error), 1) from error
    return builder.close()


def line_of(element: Element) -> int:
    return int(element.attrib[LINE])


def number(text: str | None, what: str = "a value") -> float:
    """A coordinate. None is written with thousands marks, so a comma is a decimal one."""
    try:
        value = float((text or "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{what} is {repr(text[:40]) if text else 'missing'}, not a number")
    return value
