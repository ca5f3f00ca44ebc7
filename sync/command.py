"""`haulcam sync`."""

from pathlib import Path

import click

from haulcam.errors import HaulcamError
from haulcam.options import data_option
from haulcam.unit import Unit
from sync.broker import LOCAL, Broker
from sync.enrolment import Enrolment
from sync.ledger import Ledger
from sync.notices import Author
from sync.sender import Sender
from sync.signals import stop_on_signal


@click.command()
@data_option
@click.option(
    "--broker",
    "url",
    metavar="URL",
    help=f"[default: the one in the settings, or in the enrolment, or {LOCAL}]",
)
@click.option("--once", is_flag=True, help="Stop when shore has acknowledged everything.")
@click.option(
    "--patience",
    type=click.IntRange(1, 86400),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="With --once, fail after this long without progress.",
)
def sync(data: Path, url: str | None, once: bool, patience: int) -> None:
    """Send a unit's records, summaries and alerts to shore."""
    unit = Unit.open(data)
    settings = unit.read_settings()
    enrolment = Enrolment.find(data)
    if enrolment and enrolment.name != unit.id:
        raise HaulcamError(f"{enrolment.path} is for {enrolment.name}, but this is {unit.id}")
    url = url or settings.sync.broker or (enrolment.broker if enrolment else LOCAL)
    broker = Broker.parse(url, enrolment)
    with Ledger(unit.ledger_path, gaps=settings.hauls) as ledger:
        sender = Sender(ledger, Author(unit.id, settings.vessel), broker, settings.sync)
        if once:
            sender.run_once(patience)
            click.echo("Shore has acknowledged everything.")
        else:
            click.echo(f"Sending to {broker} as {unit.id}", err=True)
            sender.run(stop_on_signal())
