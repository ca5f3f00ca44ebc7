"""Lets `python -m haulcam` stand for the `haulcam` command."""

from haulcam.cli import main

main()
