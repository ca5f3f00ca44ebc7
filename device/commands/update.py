"""`haulcam update` and `haulcam wifi`: the unit's side of an update."""

import subprocess
from pathlib import Path

import click

from device.cards.stick import apply_stick
from device.cards.wifi import CONNECTIONS, PENDING, read_pending, write_connection
from haulcam.errors import HaulcamError
from haulcam.options import PATH, data_option
from haulcam.unit import Unit


@click.command()
@click.argument("folder", type=PATH)
@data_option
@click.option("--boot", is_flag=True,
              help="FOLDER is on the boot partition, so may name the first owner.")  # fmt: skip
def update(folder: Path, data: Path, boot: bool) -> None:
    """Apply the card that is mounted at FOLDER. A running counter takes it up by itself."""
    unit = Unit.open(data)
    if not folder.is_dir():
        raise HaulcamError(f"{folder} is not a folder; `haulcam card` makes a signed one")
    if not (lines := apply_stick(unit, folder, boot)) and not boot:
        raise HaulcamError(f"there is no card in {folder}; `haulcam card` makes one")
    for line in lines:
        if line.kind != "refused":
            click.echo(line.text)
    if refusals := [line.text for line in lines if line.kind == "refused"]:
        raise HaulcamError(" ".join(refusals))


@click.command()
@data_option
def wifi(data: Path) -> None:
    """Give NetworkManager the networks that cards have brought. systemd runs this as root."""
    with Unit(data, "").changing():  # root reads nothing else from the unit's folder
        for network in read_pending(data).networks:
            write_connection(network, CONNECTIONS)
            click.echo(f"Added Wi-Fi network {network.name!a}")
        (data / PENDING).unlink(missing_ok=True)
    # If NetworkManager is not running, it reads them when it starts.
    subprocess.run(["nmcli", "connection", "reload"], check=False)
