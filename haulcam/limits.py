"""The largest input that is accepted, where the entry point must know it before any library."""

MAX_PIXELS = 250_000_000
"""Of a picture. The largest from a phone has 200 million."""
