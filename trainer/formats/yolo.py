"""YOLO: a text file of objects for each picture, as Darknet, Ultralytics or Roboflow lay it out."""

from collections import defaultdict
from pathlib import Path

from trainer.formats.parsing import read_lines
from trainer.formats.reading import Page, Reading, check_count
from trainer.formats.tree import (
    LABEL_FOLDERS,
    PICTURE_FOLDERS,
    Tree,
    is_picture,
    split_named,
    walk,
)
from trainer.formats.yolo_config import (
    NAME_FILES,
    Config,
    configs_in,
    locate,
    names_in,
    read_config,
    read_names,
)
from trainer.formats.yolo_lines import Legend, parse_line, parse_oriented

Splits = set[str | None]

NUMBERS = Legend([str(number) for number in range(1000)])


def read_yolo(tree: Tree, config_file: Path | None, classes: list[str] | None) -> Reading:
    """`classes` names the classes where no file does."""
    reading, config = Reading("YOLO"), None
    if config_file:
        with reading.problems.at(config_file):
            config = read_config(tree, config_file, reading.problems)
        if not config or reading.problems.faults:
            return reading
    splits = _splits(tree, config, reading)
    if reading.problems.faults and not splits:
        return reading
    files = _label_files(tree, splits, reading)
    legends = _Legends(tree, config, classes, reading)
    for picture, file in files.items():
        with reading.problems.at(file):
            _add(picture, splits[picture], file, legends.of(file), reading)
    labelled = {split for picture in files for split in splits[picture]}
    rest = {picture: own for picture, own in splits.items() if picture not in files}
    reading.add_empty({picture: own for picture, own in rest.items() if own & labelled})
    bare = [picture for picture, own in rest.items() if not own & labelled]
    if files:
        reading.problems.warn_of_all(bare, "left out, as no picture of its split has a label file")
    elif config and bare:
        reading.problems.fault(bare[0].parent, None, "no label file matches any of these pictures")
    reading.mentioned.update(bare)
    return reading


def _add(picture: Path, splits: Splits, file: Path, legend: Legend, reading: Reading) -> None:
    lines, labels = read_lines(file), []
    check_count(len(lines))
    oriented = file.parent.name.lower() == "labeltxt"
    for line, text in lines:
        with reading.problems.at(file, line):
            labels.append(
                parse_oriented(text, line) if oriented else parse_line(text, line, legend)
            )
    reading.add(Page(picture, splits, file, labels, in_fractions=not oriented))


def _splits(tree: Tree, config: Config | None, reading: Reading) -> dict[Path, Splits]:
    """Every picture and its split: by the config, by lists such as `train.txt`, or by folder."""
    if not (config and config.entries):
        lists = [
            (split, file.name)
            for file in tree.listing(tree.folder).values()
            if file.suffix == ".txt" and file.stem.lower() not in tree.by_stem
            if (split := split_named(file.stem))
        ]
        if not lists:
            return {picture: {tree.split_of(picture)} for picture in tree.pictures}
        config = Config(tree.folder / lists[0][1], None, lists)
    named: dict[Path, Splits] = defaultdict(set)
    lost = []
    for split, written in config.entries:
        pictures = []
        if place := locate(tree, config.file, written, config.base):
            with reading.problems.at(place):
                pictures = _pictures(tree, place, reading)
        if not pictures:
            lost.append(f"cannot find {'any picture in ' if place else ''}{written}")
        for picture in pictures:
            named[picture].add(split)
    for message in lost:  # Roboflow names all three splits, whether or not they exist
        (reading.problems.warn if named else reading.problems.fault)(config.file, None, message)
    return named


def _pictures(tree: Tree, place: Path, reading: Reading) -> list[Path]:
    if place.is_dir():
        return list(filter(is_picture, walk(place)))
    pictures = []
    for line, written in read_lines(place):
        found = locate(tree, place, written.strip('"'))
        if not (found and is_picture(found)):
            found = tree.picture_named(place, written, None)
        if found:
            pictures.append(found)
        else:
            reading.lacks_picture(place, line, written)
    return pictures


def _label_files(tree: Tree, pictures: dict[Path, Splits], reading: Reading) -> dict[Path, Path]:
    places: dict[Path, list[Path]] = {}
    files: dict[Path, Path] = {}
    owners: dict[Path, Path] = {}
    for picture in pictures:
        if (folder := picture.parent) not in places:
            places[folder] = _label_folders(tree, folder)
        names = f"{picture.stem}.txt", f"{picture.name}.txt"
        found = (tree.child(place, name) for name in names for place in places[folder])
        if file := next(filter(None, found), None):
            files[picture] = file
            if owners.setdefault(file, picture).parent != folder:
                reading.problems.fault(file, None, f"could be for {owners[file]} or {picture}")
    for folder in sorted({file.parent for file in owners}):
        for name, file in tree.listing(folder).items():
            special = name in NAME_FILES or name.startswith("readme") or split_named(file.stem)
            if name.endswith(".txt") and not special and file not in owners:
                reading.problems.warn(file, None, "left out, as no split has a picture of its name")
    return files


def _label_folders(tree: Tree, folder: Path) -> list[Path]:
    if twins := tree.twins(folder, PICTURE_FOLDERS, LABEL_FOLDERS):
        return [*twins, folder]
    near = [[name] for name in LABEL_FOLDERS] + [["..", n, folder.name] for n in LABEL_FOLDERS]
    if folder != tree.home:
        near += [["..", name] for name in LABEL_FOLDERS]
    return [folder, *filter(None, (tree.descend(folder, parts) for parts in near))]


class _Legends:
    """The classes for each label file. LabelImg numbers them anew in every folder."""

    def __init__(
        self, tree: Tree, config: Config | None, classes: list[str] | None, reading: Reading
    ) -> None:
        self._tree, self._reading = tree, reading
        self._given = config and config.legend
        self._borrowed = Legend(classes) if classes else None
        self._by_folder: dict[Path, Legend] = {}
        self._by_file: dict[Path | None, Legend] = {}
        if self._given:
            reading.declare(self._given.classes, self._given.keypoints)

    def of(self, label: Path) -> Legend:
        if self._given:
            return self._given
        if label.parent not in self._by_folder:
            source = self._source(label)
            if source not in self._by_file:
                legend = self._by_file[source] = self._read(source)
                if legend is not NUMBERS:
                    self._reading.declare(legend.classes, legend.keypoints)
            self._by_folder[label.parent] = self._by_file[source]
        return self._by_folder[label.parent]

    def _source(self, label: Path) -> Path | None:
        tree = self._tree
        above = tree.folder.parents[:2]
        folders = [f for f in label.parents if f.is_relative_to(tree.folder) or f in above]
        for folder in dict.fromkeys([label.parent, *folders, tree.folder]):
            if found := next(iter(configs_in(tree, folder)), None) or names_in(tree, folder):
                return found
        return None

    def _read(self, source: Path | None) -> Legend:
        problems = self._reading.problems
        if source:
            with problems.at(source):
                if source.suffix.lower() in (".txt", ".names", ".labels"):
                    return read_names(source)
                if legend := read_config(self._tree, source, problems).legend:
                    return legend
                raise ValueError("cannot find the file that `names` gives")
        elif self._borrowed:
            return self._borrowed
        else:
            problems.fault(self._tree.path, None, "no data.yaml or classes.txt names the classes")
        return NUMBERS
