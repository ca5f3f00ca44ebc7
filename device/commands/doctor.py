"""`haulcam doctor`."""

from pathlib import Path

import click

from device.commands.run import leave_if_camera_hangs
from device.doctor import Doctor
from haulcam.options import data_option, json_option, print_json
from haulcam.unit import Unit

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@data_option
@json_option
def doctor(data: Path, as_json: bool) -> None:
    """Check a unit, and say how to mend what is wrong. Fails if there is a fault."""
    findings = []
    for finding in Doctor(Unit.open(data)).findings():
        findings.append(finding)
        if not as_json:
            verdict = click.style(f"{finding.verdict:8}", fg=COLOURS[finding.verdict])
            click.echo(f"{verdict}{finding.check}: {finding.found}")
            if finding.mend:
                click.echo(f"{'':8}{finding.mend}")
    if as_json:
        print_json([finding._asdict() for finding in findings])
    status = int(any(finding.verdict == "fault" for finding in findings))
    leave_if_camera_hangs(status, "The camera does not close.")
    raise SystemExit(status)
