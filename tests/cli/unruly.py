"""The plugin that misbehaves on request (tests/plugins/unruly.c), and sweeps on it. PYTEST_DONT_REWRITE"""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, compile_library

# Markup of every format, terminal controls, a code point that XML forbids, and bytes that are not UTF-8.
ODD_TEXT = os.fsdecode(
    b"</script><img src=x onerror=\"document.title='x'\"> & ]]> `a` | [b](c) $(d) \\ \x1b[2J\n\xef\xbf\xbf \xff\xc3"
)


def compile_plugin(output, *flags, source="unruly.c"):
    return compile_library(ROOT / "tests/plugins" / source, output, *flags)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def verdicts(report):
    return [(one["id"], one["backend"], one["status"], one.get("error")) for one in report["results"]]


def not_passed(report):
    """Statuses by the number of elements."""
    return {one["params"]["shape"][0]: one["status"] for one in report["results"] if one["status"] != "pass"}


class Sweep:
    """Reshapes of 1 to `cases` elements."""

    def __init__(self, opsweep, plugin):
        self.opsweep = opsweep
        self.folder = opsweep.folder
        self.plugin = plugin
        self.cases = 12
        self.text = "unruly"

    def arguments(self, *more, command="run"):
        cases = ["reshape", "--dtype", "f32", "--shape", f"1..{self.cases}"]
        jobs = [] if command == "bench" or "--jobs" in more else ["--jobs", "1"]
        # Other threads would have each case prepared several times.
        jobs += [] if "--threads" in more else ["--threads", "1"]
        return [command, *cases, "--plugin", str(self.plugin), *jobs, *map(str, more)]

    def env(self, faults):
        return {"UNRULY": faults, "UNRULY_TEXT": self.text, "UNRULY_LOG": str(self.folder / "prepared.log")}

    def __call__(self, faults, *more, status=0, command="run"):
        (self.folder / "prepared.log").write_text("")
        return self.opsweep(*self.arguments(*more, command=command), status=status, env=self.env(faults))

    def report(self, faults, *more, status=0):
        (self.folder / "prepared.log").write_text("")
        return self.opsweep.report(*self.arguments(*more), status=status, env=self.env(faults))

    def start(self, faults, *more, until):
        """Leaves the sweep running, once it has reached the case `until`."""
        (self.folder / "prepared.log").write_text("")
        process = subprocess.Popen(
            [PROGRAM, *self.arguments(*more)],
            cwd=self.folder,
            env={**os.environ, **self.env(faults)},
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_until(lambda: until in self.prepared())
        return process

    def log(self):
        return [tuple(map(int, line.split())) for line in (self.folder / "prepared.log").read_text().splitlines()]

    def prepared(self):
        return [elements for elements, _ in self.log()]

    def workers(self):
        return {pid for _, pid in self.log()}

    def load(self, name):
        return json.loads((self.folder / name).read_text())

    def save(self, name, content):
        (self.folder / name).write_text(json.dumps(content))


@pytest.fixture(scope="session")
def unruly_plugin(tmp_path_factory):
    return compile_plugin(tmp_path_factory.mktemp("plugin") / "unruly.so")


@pytest.fixture
def sweep(opsweep, unruly_plugin):
    return Sweep(opsweep, unruly_plugin)
