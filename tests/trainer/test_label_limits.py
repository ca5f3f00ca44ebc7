"""Label files that are damaged, or past a limit."""

import os

import pytest

from haulcam.errors import HaulcamError
from tests.trainer import label_files as files
from tests.trainer.label_files import SHOTS, put
from trainer.formats import read_dataset

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
ENTITIES = "".join(f'<!ENTITY a{n + 1} "&a{n};&a{n};">' for n in range(60))


@pytest.mark.parametrize(
    ("write", "name", "megabytes"),
    [
        (files.roboflow, "data.yaml", 0.25),
        (files.roboflow, "train/labels/a.txt", 32),
        (files.voc, "Annotations/traina.xml", 64),
        (files.labelme, "train/a.json", 256),
        (files.roboflow_coco, "train/_annotations.coco.json", 256),
    ],
)
def test_a_file_past_its_limit_is_refused(tmp_path, write, name, megabytes):
    write(tmp_path, SHOTS)
    os.truncate(tmp_path / name, int(megabytes * 2**20) + 1)
    with pytest.raises(HaulcamError, match=f"{name}: larger than {megabytes} MB"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("write", "name", "content", "complaint"),
    [
        (files.roboflow, "data.yaml", ALIASES + "names: *a60", "`names` must"),
        (files.roboflow, "data.yaml", ALIASES + "names: [a]\ntrain: *a60", "`train` must"),
        (files.roboflow, "data.yaml", ALIASES + "names: [a]\nkpt_shape: *a60", "`kpt_shape` must"),
        (files.roboflow, "data.yaml", "names: " + "{a: " * 2000, "nested more than 20"),
        (files.roboflow, "data.yaml", "names:\n" + "- " * 2000, "not valid YAML"),
        (files.roboflow, "data.yaml", b"names:\n- h\xfcmmer", "line 2: not UTF-8"),
        (files.roboflow, "train/labels/a.txt", "0 .5 .5 .1 .1\n" * 10_001, "10,000 objects"),
        (files.roboflow, "train/labels/a.txt", "0\n" * 1_000_001, "1,000,000 lines"),
        (files.voc, "Annotations/traina.xml",
         f'<!DOCTYPE a [<!ENTITY a0 "x">{ENTITIES}]><annotation>&a60;</annotation>', "DTD"),
        (files.voc, "Annotations/traina.xml", "<annotation>\n<object>", "line 2: not valid XML"),
        (files.labelme, "train/a.json", '{"shapes": [\n{},\n}', "line 3: not valid JSON"),
        (files.labelme, "train/a.json", '{"shapes": ' + "[" * 100_000, "not valid JSON"),
        (files.labelme, "train/a.jpg", "no picture", "not a picture"),
    ],
    ids=lambda value: str(value)[-20:] if isinstance(value, str | bytes) else "",
)  # fmt: skip
def test_a_bomb_or_a_broken_file_gets_one_line(tmp_path, write, name, content, complaint):
    write(tmp_path, SHOTS)
    put(tmp_path / name, content)
    with pytest.raises(HaulcamError, match=f"{name}.*{complaint}"):
        read_dataset(tmp_path)
