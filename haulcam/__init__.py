"""The vocabulary that every part of haulcam shares, and the command-line entry point."""

__version__ = "0.1.0"
