"""Count a simulated catch table with the real model, and compare with the truth."""

import json
import subprocess
import sys
import tempfile
from collections import Counter

from device.commands.run import SIMULATED_ANIMALS
from device.simulator.scripts import table


def haulcam(*arguments: str) -> str:
    command = [sys.executable, "-m", "haulcam", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> int:
    print("The input is simulated: a drawn catch table with hands and moving light.", flush=True)
    truth = Counter(animal.species for animal in table(0, SIMULATED_ANIMALS).truth)
    with tempfile.TemporaryDirectory() as unit:
        haulcam("run", "--source", "simulator", "--data", unit)
        counted = Counter(json.loads(haulcam("report", "--data", unit, "--json"))["counts"])
    print(f"\n{'':10}{'counted':>8}{'true':>6}")
    for species in sorted(truth | counted):
        print(f"{species:10}{counted[species]:8}{truth[species]:6}")
    return int(counted != truth)


if __name__ == "__main__":
    sys.exit(main())
