"""The files of a data set, and what their places say: which split, and which picture."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePath, PureWindowsPath

from device.pictures import SUFFIXES
from haulcam.errors import HaulcamError

PICTURE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img")
LABEL_FOLDERS = ("labels", "annotations", "labeltxt", "label", "annotation")
MOST_FILES = 1_000_000

_SPLIT = r"(train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)"
_SPLIT_FOLDER = re.compile(
    rf"(?:(?:obj|images|labels)[-_ ])?{_SPLIT}[-_ ]?(?:\d+|set|data|images|labels)?", re.I
)
_SPLIT_WORD = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.I)
_SPLITS = {"tr": "train", "va": "val", "te": "test"}
# Tools put masks, and copies with the labels drawn on, under the pictures' own names.
_NOT_DATA = re.compile(r"__MACOSX|\..*|.*Visualization|Segmentation(Class|Object).*|panoptic_.*")


def split_named(name: str) -> str | None:
    """The split that a name such as `valid` or `train2017` stands for."""
    match = _SPLIT_FOLDER.fullmatch(name)
    return _SPLITS[match[1][:2].lower()] if match else None


def split_within(name: str) -> str | None:
    """The split in a name such as `instances_val2017.json`."""
    words = _SPLIT_WORD.findall(name)
    return _SPLITS[words[-1][:2].lower()] if words else None


def absolute(path: Path) -> Path:
    """Links are kept, as a linked picture's label lies beside the link."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def walk(folder: Path) -> list[Path]:
    """Every file in or below `folder` that could belong to a data set."""
    files: list[Path] = []

    def visit(here: Path, above: frozenset[Path]) -> None:
        if (real := here.resolve()) in above:
            return
        with os.scandir(here) as entries:
            for entry in sorted(entries, key=lambda one: one.name):
                if entry.is_dir() and not _NOT_DATA.fullmatch(entry.name):
                    visit(here / entry.name, above | {real})
                elif entry.is_file() and not entry.name.startswith("."):
                    files.append(here / entry.name)
        if len(files) > MOST_FILES:
            raise HaulcamError(f"{folder}: holds more than {MOST_FILES:,} files")

    visit(folder, frozenset())
    return files


class Tree:
    """What the user pointed at: a data set's folder, a part of it, or one label file."""

    def __init__(self, path: Path) -> None:
        self.path = absolute(path)
        self.folder = self.path if path.is_dir() else self.path.parent
        self.home = self.folder
        """The data set's own folder, above any such as `train/images`."""
        for _ in range(2):
            name = self.home.name.lower()
            if split_named(name) or name in PICTURE_FOLDERS + LABEL_FOLDERS:
                self.home = self.home.parent
        self._listings: dict[Path, dict[str, Path]] = {}
        self._splits: dict[Path, str | None] = {}

    def listing(self, folder: Path) -> dict[str, Path]:
        """What a folder holds, by lower-case name: Windows tells no case from another."""
        if folder not in self._listings:
            readable = os.path.isdir(folder) and os.access(folder, os.R_OK)  # noqa: PTH112
            found = sorted(folder.iterdir(), key=str) if readable else []
            self._listings[folder] = {p.name.lower(): p for p in found if p.name[0] != "."}
        return self._listings[folder]

    def child(self, folder: Path, name: str) -> Path | None:
        """What the folder holds by this very name, or else by this name in another case."""
        found, exact = self.listing(folder).get(name.lower()), folder / name
        if (found and found.name == name) or not os.path.exists(exact):  # noqa: PTH110
            return found
        return found if found and found.samefile(exact) else exact

    def descend(self, folder: Path, parts: Iterable[str]) -> Path | None:
        """`folder` joined with `parts`, in whatever case and spelling of a split they exist."""
        for part in parts:
            found = folder.parent if part == ".." else self.child(folder, part)
            if not found and (split := split_named(part)):
                alike = [
                    p for name, p in self.listing(folder).items() if split_named(name) == split
                ]
                found = alike[0] if len(alike) == 1 and part.isalpha() else None
            if not found:
                return None
            folder = found
        return folder

    def twins(self, folder: Path, own: tuple[str, ...], other: tuple[str, ...]) -> list[Path]:
        """Such as `labels/train` for `images/train`."""
        parts = folder.parts
        places = [n for n, part in enumerate(parts) if part.lower() in own][-1:]
        found = (
            self.descend(Path(*parts[:n]), [o, *parts[n + 1 :]]) for n in places for o in other
        )
        return [twin for twin in found if twin]

    def split_of(self, file: Path) -> str | None:
        """The split that the folders above `file` name."""
        if (folder := file.parent) not in self._splits:
            inside = folder.relative_to(self.home).parts if folder.is_relative_to(self.home) else ()
            self._splits[folder] = next(filter(None, map(split_named, inside[::-1])), None)
        return self._splits[folder]

    @cached_property
    def _inside(self) -> list[Path]:
        return walk(self.folder)

    @cached_property
    def pictures(self) -> list[Path]:
        """Those in the folder or, if it holds labels alone, those near it."""
        pictures = list(filter(is_picture, self._inside))
        if pictures or self.home == self.folder:
            return pictures
        folders = self.twins(self.folder, LABEL_FOLDERS, PICTURE_FOLDERS) or [self.home]
        return [file for folder in folders for file in walk(folder) if is_picture(file)]

    def labels(self, suffix: str) -> list[Path]:
        """The files with this ending in the folder, or else those near it."""
        if self.path != self.folder:
            return [self.path] if self.path.suffix.lower() == suffix else []
        inside = [file for file in self._inside if file.suffix.lower() == suffix]
        return inside or [file for file in self._near if file.suffix.lower() == suffix]

    @cached_property
    def _near(self) -> list[Path]:
        if twins := self.twins(self.folder, PICTURE_FOLDERS, LABEL_FOLDERS):
            return [file for twin in twins if twin.is_dir() for file in walk(twin)]
        if self.home == self.folder:
            return []
        split = self.split_of(self.folder / "any")
        above = [folder for folder in self.folder.parents if folder.is_relative_to(self.home)]
        folders = [*above, *filter(None, (self.descend(self.home, [n]) for n in LABEL_FOLDERS))]
        files = [file for folder in folders for file in self.listing(folder).values()]
        return [
            file
            for file in files
            if file.is_file() and split == (split_within(file.stem) or self.split_of(file))
        ]

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        pictures = defaultdict(list)
        for picture in self.pictures:
            pictures[picture.stem.lower()].append(picture)
        return dict(pictures)

    @cached_property
    def _folders(self) -> set[Path]:
        return {picture.parent for picture in self.pictures}

    @cached_property
    def _names(self) -> set[str | None]:
        """The names and splits of the folders that hold pictures."""
        splits = {self.split_of(folder / "any") for folder in self._folders}
        return splits | {f"{folder.name.lower()}/" for folder in self._folders}

    def picture_beside(self, label: Path, written: str) -> Path | None:
        """The picture of a label file that has only one, and may name it as `written`.

        The file's own name comes first: people rename both, and leave what is written inside.
        """
        suffix = PureWindowsPath(written).suffix
        for name in (label.stem + (suffix or ".jpg"), label.stem, written):
            found = self.picture_named(label, name, self.split_of(label))
            elsewhere = found and label.parent in self._folders and found.parent != label.parent
            if found and not (elsewhere and len(PureWindowsPath(name).parts) == 1):
                return found
        return None

    def picture_named(self, label: Path, written: str, split: str | None) -> Path | None:
        """The picture that `label` calls `written`, perhaps by its path on another computer."""
        path = PureWindowsPath(written)
        if not (parts := [part.lower() for part in path.parts]):
            return None
        exact = self.descend(label.parent, PurePath(path.as_posix()).parts)
        if exact and is_picture(exact) and exact.is_file():
            return exact
        stem = parts[-1].rpartition(".")[0] if is_picture(Path(parts[-1])) else parts[-1]
        found = self.by_stem.get(stem, [])
        # Frames are often numbered afresh in each folder, so a namesake is no stand-in.
        if len(parts) > 1 and f"{parts[-2]}/" in self._names:
            found = [one for one in found if one.parent.name.lower() == parts[-2]]
        elif split and split in self._names:
            found = [one for one in found if self.split_of(one) in (split, None)]
        if len(found) < 2:
            return found[0] if found else None

        def nearness(picture: Path) -> tuple[int, ...]:
            folders = picture.parent.parts
            return (
                _shared([part.lower() for part in folders[::-1]], parts[-2::-1]),
                self.split_of(picture) == split,
                _shared(folders, label.parts),
                _shared(folders[::-1], label.parent.parts[::-1]),
                picture.name.lower() == parts[-1],
                picture.stem == path.stem,
                picture.parent.name.lower() in PICTURE_FOLDERS,
            )

        best, second, *_ = sorted(found, key=nearness, reverse=True)
        if nearness(best) == nearness(second):
            raise ValueError(f"{written} could be {best} or {second}")
        return best


def _shared(a: Iterable[str], b: Iterable[str]) -> int:
    """How many first items are the same."""
    return [*(x == y for x, y in zip(a, b, strict=False)), False].index(False)
