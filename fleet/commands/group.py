"""`haulcam fleet`."""

import click

from fleet.commands.enrol import enrol, revoke
from fleet.commands.export import export
from fleet.commands.importing import import_
from fleet.commands.serve import serve
from fleet.commands.status import status
from fleet.commands.user import user


@click.group(commands=[serve, status, export, import_, enrol, revoke, user])
def fleet() -> None:
    """Receive, inspect and export what the boats have counted."""
