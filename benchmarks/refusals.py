"""CPU time and peak memory of whole commands that refuse input past a limit."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.limits.oversized import CASES

# A child's peak starts at its parent's, so a small process stands between them and this one.
MEASURE = """import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used[0] + used[1]:.2f} s, {used.ru_maxrss >> 10} MB", done.stdout, sep="\\n")"""


def main() -> None:
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            arguments, complaint = case(Path(folder))
            command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "haulcam", *arguments]
            cost, _, said = subprocess.check_output(command, text=True).partition("\n")
        print(
            f"{case.__name__}: {cost}" + ("" if complaint in said else f"; BUT {said}"), flush=True
        )


if __name__ == "__main__":
    main()
