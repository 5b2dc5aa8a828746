"""Where a kernel or an operator was defined."""

import inspect
from typing import NamedTuple


class Site(NamedTuple):
    """The top-level statement that was running."""

    module: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def current_site() -> Site:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None:
        return Site("", "", 0)
    return Site(frame.f_globals.get("__name__", ""), frame.f_code.co_filename, frame.f_lineno)
