"""opsweep.run and opsweep.bench: the program's commands, on one kernel."""

import json
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _loading
from ._kernel import Kernel
from ._program import UsageError, call_program
from ._sending import send
from ._types import type_name

_WARNING = "opsweep: warning: "
_FLAGS_BY_SUFFIX = {".html": "--html", ".json": "--json", ".xml": "--junit", ".md": "--markdown"}


class Report:
    """What a sweep found. As text, it is what the program printed."""

    def __init__(self, json_text: str, printed: str, ok: bool) -> None:
        self._json_text = json_text
        self._printed = printed
        self.ok = ok
        """Whether the program's exit status was 0."""
        self.results: list[dict[str, Any]] = json.loads(json_text)["results"]
        """As in the JSON report."""

    def __repr__(self) -> str:
        return self._printed

    def _convert(self, *flags: str) -> str:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json") as file:
            file.write(self._json_text)
            file.flush()
            return call_program("report", file.name, *flags).stdout

    def check(self) -> None:
        """Raises AssertionError unless the sweep passed, with each cause of its failures and its smallest case."""
        __tracebackhide__ = True  # For pytest.
        if not self.ok:
            raise AssertionError("\n" + self._convert())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a page (.html), the full report (.json), JUnit (.xml) or Markdown (.md)."""
        suffix = Path(path).suffix.lower()
        if suffix not in _FLAGS_BY_SUFFIX:
            raise UsageError(f"{os.fspath(path)} must end in one of {', '.join(_FLAGS_BY_SUFFIX)}")
        self._convert(f"{_FLAGS_BY_SUFFIX[suffix]}={os.fspath(path)}")


def _texts(key: str, value: object) -> list[str]:
    """A tuple of numbers is one value, such as a shape. Any other collection is several."""
    if isinstance(value, Mapping):
        return [f"{name}={','.join(_texts(name, inner))}" for name, inner in value.items()]
    if isinstance(value, tuple) and not any(isinstance(item, str | tuple) for item in value) and "dtype" not in key:
        return [("x" if key.endswith("shape") else ":").join(map(str, value)) or "scalar"]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text for item in value for text in _texts(key, item)]
    if key.endswith("dtype"):
        return [type_name(value)]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _forward(errors: str) -> None:
    """What the kernel printed, and the program's warnings."""
    for line in dict.fromkeys(line for line in errors.splitlines() if line.startswith(_WARNING)):
        warnings.warn(line.removeprefix(_WARNING), stacklevel=4)
    sys.stderr.writelines(line for line in errors.splitlines(True) if not line.startswith(_WARNING))


def _sweep(command: str, kernel: Kernel, cases: tuple[str, ...], options: dict[str, object]) -> Report:
    if _loading.is_loading:
        raise _loading.SweepWhileLoading
    if not isinstance(kernel, Kernel):
        raise TypeError(f"opsweep.{command} takes a function that is marked with @opsweep.kernel, not {kernel!r}")
    folder = Path(tempfile.mkdtemp(prefix="opsweep-"))
    has_failed = False
    try:
        file = send(kernel, folder)
        flags = {key: _texts(key, value) for key, value in options.items() if value is not None}
        for key, texts in flags.items():
            if not texts:
                raise UsageError(f"{key} has no values")
        if "backend" in flags:
            flags["backend"].insert(0, file.stem)
        json_file = Path(flags.setdefault("json", [str(folder / "report.json")])[0])
        words = [f"--{key}={text}" for key, texts in flags.items() for text in texts]
        done = call_program(command, *(cases or [kernel.op]), "--plugin", str(file), *words)
        _forward(done.stderr)
        has_failed = done.returncode != 0
        return Report(json_file.read_text("utf-8"), done.stdout, not has_failed)
    finally:
        if not has_failed:  # Otherwise the repro commands need the kernel file.
            shutil.rmtree(folder)


def run(kernel: Kernel, /, *cases: str, **options: object) -> Report:
    """Judges the kernel, as `opsweep run` does. `cases` are case ids, and each keyword is one of its flags."""
    return _sweep("run", kernel, cases, options)


def bench(kernel: Kernel, /, *cases: str, **options: object) -> Report:
    """Judges and times it, as `opsweep bench` does. `backend` names others to run beside it."""
    return _sweep("bench", kernel, cases, options)
