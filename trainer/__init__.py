"""From labelled pictures to a trained network, and scores for the result."""

import os

# Without AVX-512, TensorFlow leaves oneDNN off, and trains a quarter slower.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
