"""The whole loop as real processes: count a simulated catch offline, then send it to shore."""

import json
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from device.daemon.service import SIMULATED_ANIMALS
from device.simulator.scripts import table

HAULCAM = [sys.executable, "-m", "haulcam"]


def haulcam(*arguments: str, check: bool = True) -> str:
    command = [*HAULCAM, *arguments]
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True).stdout


def step(text: str) -> None:
    print(f"\n{text}", flush=True)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def main() -> int:
    print("The input is simulated: a drawn catch table with hands and moving light.")
    truth = Counter(animal.species for animal in table(0, SIMULATED_ANIMALS).truth)
    port = str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        unit, shore = str(Path(folder, "unit")), str(Path(folder, "shore"))
        sync = ("sync", "--data", unit, "--broker", f"mqtt://127.0.0.1:{port}", "--once")

        step("1. At sea, the unit counts into its ledger.")
        haulcam("run", "--source", "simulator", "--data", unit)
        aboard = Counter(json.loads(haulcam("report", "--data", unit, "--json"))["counts"])

        step("2. There is no link yet, so sending fails and the records wait.")
        haulcam(*sync, "--patience", "1", check=False)

        step("3. The link comes up: shore starts its broker and receiver, and the unit sends.")
        serve = [*HAULCAM, "fleet", "serve", "--data", shore, "--broker-port", port]
        with subprocess.Popen(serve) as receiver:
            try:
                print(haulcam(*sync), end="")
                rows = json.loads(haulcam("fleet", "export", "--data", shore, "--format", "json"))
            finally:
                receiver.terminate()
        ashore = Counter(row["species"] for row in rows)

    print(f"\n{'':10}{'true':>6}{'aboard':>8}{'ashore':>8}")
    for species in sorted(truth | aboard | ashore):
        print(f"{species:10}{truth[species]:6}{aboard[species]:8}{ashore[species]:8}")
    return int(not truth == aboard == ashore)


if __name__ == "__main__":
    sys.exit(main())
