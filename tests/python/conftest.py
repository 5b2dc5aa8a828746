"""These tests use opsweep as pip installs it, with the interpreter that runs them."""

import importlib.util
import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = shutil.which("opsweep", path=Path(sys.executable).parent) or "opsweep"


def has_cuda():
    return importlib.util.find_spec("torch") is not None and __import__("torch").cuda.device_count() > 0


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, source, name="mine.py", imports="import numpy as np, opsweep\n"):
        (self.path / name).write_text(imports + textwrap.dedent(source))

    def call(self, *command, status=0):
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def opsweep(self, line, *more, status=0):
        return self.call(PROGRAM, *line.split(), *more, status=status)

    def python(self, *arguments, status=0):
        return self.call(sys.executable, *arguments, status=status)

    def results(self, line, status=0):
        return json.loads(self.opsweep(line + " --plugin mine.py --json -", status=status).stdout)["results"]

    def error(self, line="run --plugin mine.py"):
        """The one line of a command that must be refused."""
        lines = self.opsweep(line, status=2).stderr.splitlines()
        assert len(lines) == 1, lines
        return lines[0]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
