"""Every network trains, converts and counts. Each run also tries one way of training."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from haulcam import bundle
from quantize.operations import unmapped_operations


@pytest.fixture(scope="module")
def data(haulcam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    haulcam.ok("simulate", "table", "--pictures", 40, "--out", folder / "pictures")
    haulcam.ok("simulate", "table", "--animals", 1, "--out", folder / "table.mp4")
    return folder


def command(data, out, *options):
    common = "--size", "96x64", "--epochs", 1, "--batch", 4, "--stage", "none"
    return "train", data / "pictures", "--out", out, *common, *options


@pytest.mark.parametrize(
    ("options", "unmapped"),
    [
        (("--arch", "yolov4-tiny", "--teacher", "crustaceans"), ["LEAKY_RELU"]),
        (("--arch", "ssd-mobilenetv3-small", "--precision", "bfloat16"), ["HARD_SWISH"]),
        (("--arch", "ssd-mobilenetv3-large", "--edge-tpu", "--precision", "float16"), []),
        (("--arch", "default", "--recursive", "--deformable", "--feeders", 2), []),
    ],
    ids=lambda value: value[1] if isinstance(value, tuple) else "",
)
def test_a_network_trains_converts_and_counts(haulcam, data, tmp_path, options, unmapped):
    out = tmp_path / "model.haulcam"
    haulcam.ok(*command(data, out, *options))
    model = bundle.load(out)
    assert model.manifest.arch == options[1]
    assert unmapped_operations(model.files[bundle.DETECTOR]) == unmapped
    haulcam.ok("model", "test", out)
    assert haulcam.json("count", data / "table.mp4", "--model", out)["frames_detected"] > 0


def test_two_machines_train_one_network_from_the_first_ones_checkpoint(haulcam, data, tmp_path):
    options = "--arch", "yolov3-tiny", "--anchors", "stock", "--edge-tpu"
    outs = [tmp_path / name / "model.haulcam" for name in ("first", "second")]
    haulcam.ok(*command(data, outs[0], *options))
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in (a, b)]}
    workers = []
    for n, out in enumerate(outs):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}})
        words = [sys.executable, "-m", "haulcam", *command(data, out, *options, "--epochs", 2)]
        environment = os.environ | {"TF_CONFIG": config}
        workers.append(subprocess.Popen(map(str, words), env=environment, stderr=subprocess.PIPE))
    try:
        for worker in workers:
            log = worker.communicate(timeout=400)[1].decode()
            assert worker.returncode == 0, log
            assert "Resuming" in log
    finally:
        for worker in workers:
            worker.kill()

    first, second = (dict(np.load(next(out.parent.glob("*/*.npz")))) for out in outs)
    assert first["progress_1"] > 70
    weights = [name for name in first if name.startswith("network")]
    assert weights
    assert all(np.array_equal(first[name], second[name]) for name in weights)
    model = bundle.load(outs[1])
    assert model.manifest.decoding.levels[1].sizes[2] == (344, 319)
    assert not unmapped_operations(model.files[bundle.DETECTOR])
