"""Runs opsweep on changed kernel sources."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Result = dict[str, Any]
Sources = dict[str, str]
# Each job has one core.
ONE_THREAD = {"OMP_THREAD_LIMIT": "1", "POCL_MAX_PTHREAD_COUNT": "1"}


class NoReport(Exception):
    pass


def write_sources(sources: Sources, folder: Path) -> None:
    for file, source in sources.items():
        (folder / file).write_text(source)


def first_failure(results: list[Result]) -> Result | None:
    return next((result for result in results if result["status"] not in ("pass", "unsupported")), None)


@dataclass(frozen=True)
class Opsweep:
    path: str
    backend: str

    def cases(self, selection: list[str]) -> list[str]:
        """Those that reach a kernel."""
        listed = subprocess.check_output([self.path, "list", "cases", *selection], text=True)
        return [case for case in listed.splitlines() if "expect=" not in case]

    def run(self, sources: Sources, variant: str, cases: list[str], *flags: str) -> list[Result]:
        with tempfile.TemporaryDirectory() as folder:
            write_sources(sources, Path(folder))
            command = [self.path, "run", *cases, "--backend", self.backend, "--variant", variant, "--cl-source", folder]
            command += ["--jobs", "1", "--json", "-", *flags]
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", env=os.environ | ONE_THREAD
            )
        if not done.stdout:
            raise NoReport(f"{variant} on {cases[0]} gave no report: {done.stderr}")
        results: list[Result] = json.loads(done.stdout)["results"]
        return results
