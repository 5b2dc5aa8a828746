"""Lines of JSON to and from the program, and exceptions as its messages."""

import json
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

from .._kernel import Quantization

_PACKAGE = Path(__file__).parents[1]


class Mistake(Exception):
    """The user's function broke a rule of opsweep's. The text is the whole message."""


def _spelled_value(members: dict[str, Any]) -> Any:
    """See spelled_case.h."""
    if members.keys() == {"real"} and isinstance(members["real"], str):
        return float(members["real"])
    return members


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.set_inheritable(False)
        self.reader = self.socket.makefile("rb")
        self._decoder = json.JSONDecoder(object_hook=_spelled_value)

    def receive(self) -> Any:
        """None once the other end is closed."""
        line = self.reader.readline()
        return self._decoder.decode(line.decode()) if line else None

    def send(self, message: object) -> None:
        # The program ends this process without notice, and what a kernel has printed must not be lost.
        sys.stdout.flush()
        self.socket.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")


def as_argument(value: Any) -> Any:
    """A parameter as the user's function gets it."""
    if isinstance(value, dict):
        return Quantization(**value)
    return tuple(value) if isinstance(value, list) else value


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    def is_ours(file: Path) -> bool:
        return file.is_relative_to(_PACKAGE) and file.parent.name != "peers" or str(file).startswith("<frozen")

    return [frame for frame in traceback.extract_tb(error.__traceback__) if not is_ours(Path(frame.filename))]


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


def with_traceback(error: BaseException) -> str:
    """The exception first, so that its first line can stand for it."""
    if isinstance(error, Mistake):
        return str(error)
    frames = _users_frames(error)
    shown = frames if len(frames) <= 8 else frames[:4] + frames[-4:]
    return f"{type(error).__name__}: {error}".strip()[:2000].replace("\n", "\n    ") + "".join(
        f"\n    at {frame.filename}:{frame.lineno}: {frame.line}" for frame in shown
    )


def failure_to_load(error: BaseException, path: Path) -> str:
    """One line, with the place in the user's code."""
    frames = _users_frames(error)
    is_own = [not Path(frame.filename).is_relative_to(sys.prefix) for frame in frames]
    frame = frames[len(is_own) - 1 - is_own[::-1].index(True)] if any(is_own) else None
    place = f"{frame.filename}:{frame.lineno}" if frame else str(path)
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}:{error.lineno or 1}: SyntaxError: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        advice = "install it, or name another Python in OPSWEEP_PYTHON"
        return f"{place}: {sys.executable} has no module {error.name}; {advice}"
    if isinstance(error, OSError) and error.filename == str(path):
        return f"cannot read {path}: {error.strerror}"
    return f"{place}: {error if isinstance(error, Mistake) else one_line(error)}"
