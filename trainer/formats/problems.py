"""What is wrong with a data set's files, gathered so that one run can name it all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from haulcam.errors import HaulcamError

MOST_PROBLEMS = 100_000
LONGEST_MESSAGE = 300


class Problem(Struct, frozen=True):
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


class LineError(ValueError):
    """A fault whose line only the parser knows."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Problems:
    """A fault stops training and scoring. A warning says what was left out or assumed."""

    def __init__(self) -> None:
        self.faults: list[Problem] = []
        self.warnings: list[Problem] = []

    def fault(self, file: Path, line: int | None, message: str) -> None:
        self.faults.append(_problem(file, line, message))
        if len(self.faults) > MOST_PROBLEMS:
            raise HaulcamError(f"{self.faults[0]} (and over {MOST_PROBLEMS:,} more faults)")

    def warn(self, file: Path, line: int | None, message: str) -> None:
        self.warnings.append(_problem(file, line, message))

    def warn_of_all(self, files: Sequence[Path], message: str) -> None:
        """One warning for many files, which names the first."""
        others = f" (and {len(files) - 1} more like it)" if len(files) > 1 else ""
        if files:
            self.warn(files[0], None, message + others)

    @contextmanager
    def at(self, file: Path, line: int | None = None) -> Iterator[None]:
        """Note a `ValueError` or an unreadable file as a fault, and go on after the block."""
        try:
            yield
        except ValueError as error:
            self.fault(file, error.line if isinstance(error, LineError) else line, str(error))
        except OSError as error:
            self.fault(file, line, error.strerror or str(error))

    def raise_first_fault(self, hint: str = "") -> None:
        if self.faults:
            others = f" (and {len(self.faults) - 1} more{hint})" if len(self.faults) > 1 else ""
            raise HaulcamError(f"{self.faults[0]}{others}")


def printable(text: object) -> str:
    """One line that any terminal or JSON encoder takes, whatever bytes a name was made of."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


def _problem(file: Path, line: int | None, message: str) -> Problem:
    return Problem(printable(file), line, printable(" ".join(message[:LONGEST_MESSAGE].split())))
