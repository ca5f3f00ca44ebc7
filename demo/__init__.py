"""`make demo`: the real pipeline on simulated input."""
