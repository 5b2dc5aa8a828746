"""Runs the built program as a user would, in a folder of the test's own."""

import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("OPSWEEP", str(ROOT / "build/release/bin/opsweep"))


def compile_library(source, output, *flags):
    includes = [f"-I{ROOT}", f"-I{ROOT}/lib/include"]
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", *includes, source, *flags, "-o", output], check=True)
    return output


class Opsweep:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, env=None):
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        assert status in (done.returncode, None), done.stdout + done.stderr
        return done

    def report(self, *arguments, status=0, env=None):
        """The JSON report of a command, checked against the schema."""
        report = json.loads(self(*arguments, "--json", "-", status=status, env=env).stdout)
        jsonschema.validate(report, json.loads((ROOT / "schemas/report.schema.json").read_text()))
        return report

    def compile(self, source, *flags):
        """Builds a plugin from C, and gives its file."""
        return compile_library(ROOT / source, self.folder / "plugin.so", *flags)

    def ids(self, *arguments):
        return self("list", "cases", *arguments).stdout.splitlines()

    def error(self, *arguments, env=None):
        """The one line of a command that must be refused."""
        lines = self(*arguments, status=2, env=env).stderr.splitlines()
        assert len(lines) == 1, lines
        return lines[0]


@pytest.fixture
def opsweep(tmp_path):
    return Opsweep(tmp_path)
