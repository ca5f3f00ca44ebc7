"""Backbones are rearranged for int8. They must still see what ImageNet taught them."""

import cv2
import numpy as np
import pytest

from device.pictures import read_picture

CRABS_AND_LOBSTERS = range(118, 126)


@pytest.mark.parametrize("minimal", [False, True])
@pytest.mark.parametrize("size", ["small", "large"])
def test_imagenets_own_classifier_still_knows_a_crustacean(real_data, size, minimal):
    import keras
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    from trainer.networks.mobilenets import V3, mobilenet_v3

    paths = sorted((real_data / "green-crab-sex").rglob("*.jpg"))[::20]
    pictures = [
        cv2.resize(read_picture(p), (224, 224), interpolation=cv2.INTER_AREA) for p in paths
    ]
    pixels = keras.Input((224, 224, 3))
    backbone = keras.Model(pixels, mobilenet_v3(pixels, size, minimal)[32])
    x = np.mean(backbone(np.float32(pictures)), axis=(1, 2))
    weights = load_file(hf_hub_download(V3[size, minimal], "model.safetensors"))
    x = x @ weights["conv_head.weight"][..., 0, 0].T + weights["conv_head.bias"]
    x = x.clip(0) if minimal else x * (x + 3).clip(0, 6) / 6
    logits = x @ weights["classifier.weight"].T + weights["classifier.bias"]
    best = np.argsort(-logits)[:, :5]
    assert np.isin(best, CRABS_AND_LOBSTERS).any(axis=1).mean() > 0.5
