"""Training for real, briefly."""

import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from haulcam import bundle
from haulcam.errors import HaulcamError
from quantize.operations import check_operations


def test_train_quantise_resume_and_detect(haulcam, tmp_path):
    for name, pictures, seed in (("train", 150, 1), ("unseen", 20, 2)):
        haulcam.ok(
            "simulate", "table", "--pictures", pictures, "--seed", seed, "--out", tmp_path / name
        )
    out = tmp_path / "model.haulcam"
    train = ("train", tmp_path / "train", "--out", out, "--size", "160x96", "--epochs")
    haulcam.ok(*train, 2)
    resumed = haulcam(*train, 30)
    assert resumed.returncode == 0, resumed.stderr
    assert "Resuming" in resumed.stderr

    model = bundle.load(out)
    check_operations(model.files[bundle.DETECTOR])
    assert model.manifest.classes == ["crab", "lobster"]
    assert haulcam.json("evaluate", out, tmp_path / "unseen")["mAP50"] > 60


def test_an_operation_that_the_edge_tpu_lacks_is_refused():
    import keras

    from quantize.convert import to_int8

    pixels = keras.Input((8, 8, 3))
    model = keras.Model(pixels, keras.layers.LeakyReLU()(keras.layers.Conv2D(4, 1)(pixels)))
    with pytest.raises(HaulcamError, match="LEAKY_RELU"):
        check_operations(to_int8(model, [np.zeros((8, 8, 3), np.uint8)]))


def test_a_model_that_int8_spoils_is_refused():
    from device.detector import Detector
    from quantize.packing import Verdict, quantise
    from trainer import network

    weights = network.FloatNetwork(network.build((64, 64), 16, 2))
    manifest = replace(bundle.load("crustaceans").manifest, input=bundle.Input(64, 64))
    reference = Detector(manifest, weights)

    def judge(detector):
        return Verdict(95 if detector is reference else 85, 0.4, 200)

    with pytest.raises(HaulcamError, match=r"from 95\.0 to 85\.0"):
        quantise(weights.model, reference, [np.zeros((64, 64, 3), np.uint8)], judge)


def test_only_training_loads_tensorflow():
    code = (
        "import sys, haulcam.cli as cli, importlib\n"
        "for entry in cli.COMMANDS.values(): importlib.import_module(entry.target.split(':')[0])\n"
        "sys.exit('tensorflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_bad_data_set_is_refused_before_training(haulcam, tmp_path):
    assert "data.yaml" in haulcam.refusal("train", tmp_path, "--out", tmp_path / "a.haulcam")
