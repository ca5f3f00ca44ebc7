"""The hotspot, and lending its radio to a harbour. NetworkManager is a stand-in."""

import configparser
import os
import socket
import subprocess
from pathlib import Path

import pytest

from device.deck.roaming import WANTED, Moment, Roaming
from haulcam.web.server import LOOPBACK, listen

SYSTEMD = Path(__file__).parents[2] / "systemd"
IDLE = Moment(1000, busy=False, watched_s=0, news=True, acknowledged=0)
NMCLI = """#!/bin/sh
case "$*" in
    *--active) echo "$ACTIVE" ;;
    *TYPE*) for kind in $KINDS; do echo "$kind"; done ;;
    *STATE*) echo "wlan0:$STATE"; [ "$STATE" != connected ] || rm -f "$FLAG" ;;
    *) echo "$*" >>"$RUNTIME_DIRECTORY/orders" ;;
esac
"""


@pytest.mark.parametrize(
    ("change", "leaves"),
    [
        ({}, True),
        ({"busy": True}, False),
        ({"watched_s": 900}, False),
        ({"time_s": 200}, False),
        ({"acknowledged": 5}, False),
    ],
)
def test_only_an_idle_unwatched_unit_leaves(tmp_path, change, leaves):
    Roaming(tmp_path, 0).step(IDLE._replace(**change))
    assert (tmp_path / WANTED).exists() == leaves


@pytest.mark.parametrize("change", [{"news": False}, {"busy": True}, {"time_s": 1300}])
def test_it_returns_when_done_needed_or_stalled(tmp_path, change):
    roaming, sending = Roaming(tmp_path, 0), IDLE._replace(time_s=1110, acknowledged=9)
    for moment in (IDLE, sending, sending._replace(time_s=1200)):
        roaming.step(moment)
        assert (tmp_path / WANTED).exists()
    for moment in (sending._replace(**change), sending._replace(time_s=1400)):
        roaming.step(moment)
        assert not (tmp_path / WANTED).exists()
    roaming.step(sending._replace(time_s=2000, news=False))
    assert not (tmp_path / WANTED).exists()
    roaming.step(sending._replace(time_s=2000))
    assert (tmp_path / WANTED).exists()


@pytest.mark.parametrize(
    ("active", "networks", "state", "lent"),
    [
        ("haulcam-hotspot", 2, "connected", True),
        ("haulcam-hotspot", 2, "disconnected", True),
        ("haulcam-hotspot", 1, "connected", False),
        ("workshop", 2, "connected", False),
    ],
)
def test_a_visit_always_gives_the_radio_back(tmp_path, active, networks, state, lent):
    (flag := tmp_path / WANTED).touch()
    (orders := tmp_path / "orders").touch()
    (tmp_path / "nmcli").write_text(NMCLI)
    (tmp_path / "nmcli").chmod(0o755)
    variables = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "RUNTIME_DIRECTORY": tmp_path,
        "HAULCAM_JOIN_S": "0",
        "ACTIVE": active,
        "KINDS": "802-11-wireless " * networks,
        "STATE": state,
        "FLAG": flag,
    }
    for step in ("visit", "return"):
        subprocess.run(["sh", SYSTEMD / "roam.sh", step, flag], env=variables, check=True)
    verbs = [word for word in orders.read_text().split() if word in ("down", "up")]
    assert verbs == (["down", "up"] if lent else []) and not flag.exists()


def test_each_board_keeps_a_password_of_its_own(tmp_path):
    path = tmp_path / "haulcam-hotspot.nmconnection"

    def password():
        subprocess.run(["sh", SYSTEMD / "hotspot.sh", tmp_path, tmp_path], check=True)
        (profile := configparser.ConfigParser()).read(path)
        assert profile["wifi-security"]["psk"] in (tmp_path / "haulcam-wifi.txt").read_text()
        return profile["wifi-security"]["psk"]

    first = password()
    assert len(first) == 14 and password() == first and path.stat().st_mode & 0o077 == 0
    path.write_text(path.read_text().replace("# board ", "# board another"))
    assert password() != first


def test_a_listener_is_tied_to_its_interface():
    with listen(LOOPBACK, 0, "lo") as listener:
        assert listener.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"
