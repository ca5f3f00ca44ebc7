"""Options that the fleet's commands share."""

import click

from haulcam.options import Decorator

PORT = click.IntRange(1, 65535)

database_option: Decorator = click.option(
    "--database",
    envvar="HAULCAM_DATABASE",
    metavar="URL",
    help="A postgresql:// URL, which `serve` remembers. [default: SQLite, in the folder]",
)
