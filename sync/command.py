"""`haulcam sync`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from haulcam.errors import HaulcamError
from haulcam.options import data_option
from haulcam.supervisor import Supervisor
from haulcam.unit import Unit
from sync.broker import LOCAL, Broker
from sync.enrolment import Enrolment
from sync.ledger import Ledger
from sync.notices import Author
from sync.sender import Sender
from sync.signals import stop_on_signal
from sync.watcher import Watcher, health_fields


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
    if once:
        with _sending(unit, url) as (sender, _):
            sender.run_once(patience)
        click.echo("Shore has acknowledged everything.")
        return
    stop, supervisor = stop_on_signal(), Supervisor()
    while not stop.is_set():
        watcher = Watcher(unit, supervisor)
        with _sending(unit, url) as (sender, broker):
            supervisor.ready()
            supervisor.status(line := f"Sending to {broker} as {unit.id}")
            click.echo(line, err=True)
            sender.run(stop, partial(watcher.go_on, sender))
    supervisor.stopping()


@contextmanager
def _sending(unit: Unit, url: str | None) -> Iterator[tuple[Sender, Broker]]:
    settings = unit.read_settings()
    enrolment = Enrolment.find(unit.folder)
    if enrolment and enrolment.name != unit.id:
        raise HaulcamError(f"{enrolment.path} is for {enrolment.name}, but this is {unit.id}")
    url = url or settings.sync.broker or (enrolment.broker if enrolment else LOCAL)
    broker = Broker.parse(url, enrolment)
    author, readings = Author(unit.id, settings.vessel), partial(health_fields, unit)
    with Ledger(unit.ledger_path, gaps=settings.hauls) as ledger:
        yield Sender(ledger, author, broker, settings.sync, readings), broker
