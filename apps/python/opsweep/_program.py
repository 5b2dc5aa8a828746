"""Finding and starting the opsweep program."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


class UsageError(Exception):
    """The program refused its arguments or a file. The text names the cause."""


def program() -> Path:
    """A wheel has it inside the package. A build or an installed tree has the package inside its library folder."""
    for folder in Path(__file__).parents:
        if (folder / "bin/opsweep").is_file():
            return folder / "bin/opsweep"
    raise UsageError(f"{Path(__file__).parent} has no opsweep program; install the package with pip")


def call_program(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs it with this interpreter for Python kernels. Raises UsageError if it does not get as far as a verdict."""
    script = Path(sys.executable).with_name("opsweep")
    names = {"OPSWEEP_PYTHON": sys.executable, "OPSWEEP_COMMAND": str(script if script.is_file() else program())}
    done = subprocess.run(
        [program(), *arguments], env=os.environ | names, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode not in (0, 1):
        raise UsageError(done.stderr.strip().removeprefix("opsweep: ") or f"opsweep ended with {done.returncode}")
    return done


def main() -> NoReturn:
    """The `opsweep` command of a wheel."""
    os.environ.setdefault("OPSWEEP_PYTHON", sys.executable)
    if Path(sys.argv[0]).name == "opsweep":
        os.environ.setdefault("OPSWEEP_COMMAND", sys.argv[0])
    os.execv(program(), [str(program()), *sys.argv[1:]])
