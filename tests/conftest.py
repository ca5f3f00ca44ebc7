import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


class Command:
    """The `haulcam` command, as a user runs it."""

    def __call__(self, *arguments):
        command = [sys.executable, "-m", "haulcam", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def ok(self, *arguments):
        result = self(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json"))

    def refusal(self, *arguments):
        """The one line with which the command fails."""
        result = self(*arguments)
        assert result.returncode != 0
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def haulcam():
    return Command()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("HAULCAM_DATA"):
        pytest.skip("HAULCAM_DATA does not name the folder of real data sets")
    return Path(os.environ["HAULCAM_DATA"])
