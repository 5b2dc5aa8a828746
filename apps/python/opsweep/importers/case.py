"""A case for a vector folder, and what converters use to make one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._types import ARRAY_TYPE_NAMES

FLOATS = ("float32", "float16", "bfloat16")
SMALL_FLOATS = ("float8_e4m3fn", "float8_e5m2")
BYTES = ("uint8", "int8")
ALL_TYPES = (*FLOATS, *BYTES, "int32", "uint16", "int16")
TYPE_NAMES = {theirs: ours for ours, theirs in ARRAY_TYPE_NAMES.items() if theirs in (*FLOATS, *SMALL_FLOATS)}


class NoMatch(Exception):
    """Leaves out one layer or test, and says why."""


def need(condition: object, reason: str) -> None:
    if not condition:
        raise NoMatch(reason)


def need_type(array: np.ndarray, types: Iterable[str], role: str = "input") -> None:
    need(array.dtype.name in types, f"{array.dtype.name} {role}")


def one_line(error: object) -> str:
    return " ".join(str(error).split())


def joined(*numbers: object) -> str:
    """A tuple as opsweep spells it."""
    return ":".join(map(str, numbers))


def shape_text(array: np.ndarray) -> str:
    return "x".join(map(str, array.shape)) or "scalar"


def same_padding(size: int, taps: int, stride: int, dilation: int) -> tuple[int, int]:
    """Before and after, so that there are ceil(size / stride) windows. An odd pixel goes after."""
    total = max((size - 1) // stride * stride + (taps - 1) * dilation + 1 - size, 0)
    return total // 2, total - total // 2


@dataclass
class Case:
    op: str
    params: dict[str, object]  # Those that are None are left out.
    inputs: dict[str, np.ndarray]
    output: np.ndarray
    arithmetic: str | None = None  # What the source's kernel is known to do, if that is not the default.
