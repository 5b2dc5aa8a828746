"""A vector folder, and the cases that go into it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._program import UsageError

FLOATS = ("float32", "float16", "bfloat16")
SMALL_FLOATS = {"float8_e4m3fn": "f8_e4m3", "float8_e5m2": "f8_e5m2"}  # NumPy's names, and opsweep's.
BYTES = ("uint8", "int8")
ALL_TYPES = (*FLOATS, *BYTES, "int32", "uint16", "int16")
MAX_RANK = 8


class NoMatch(Exception):
    """Leaves out one layer or test, and says why."""


def need(condition: object, reason: str) -> None:
    if not condition:
        raise NoMatch(reason)


def need_type(array: np.ndarray, types: Iterable[str], role: str = "input") -> None:
    need(array.dtype.name in types, f"{array.dtype.name} {role}")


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


class Folder:
    """Collects cases, and writes nothing until all have been made."""

    def __init__(self, path: Path) -> None:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UsageError(f"{path} is not an empty folder; name a new one")
        self.path = path
        self.cases: list[tuple[str, str, Case]] = []
        self.left_out: list[tuple[str, str]] = []

    def add(self, name: str, note: str, kind: str, make: Callable[[], Case]) -> None:
        try:
            case = make()
            for array in (*case.inputs.values(), case.output):
                need_type(array, (*ALL_TYPES, *SMALL_FLOATS), "tensor")
                need(array.size > 0, "an empty tensor")
                need(array.ndim <= MAX_RANK, f"more than {MAX_RANK} dimensions")
            self.cases.append((name, note, case))
        except NoMatch as reason:
            self.left_out.append((name, f"{kind}: {reason}"))

    def summary(self) -> str:
        def counted(title: str, names: list[str]) -> list[str]:
            return [f"{len(names)} {title}", *(f"{n:6}  {name}" for name, n in sorted(Counter(names).items()))]

        lines = counted("left out", [reason for _, reason in self.left_out])
        return "\n".join(lines + counted("imported", [case.op for _, _, case in self.cases]))

    def write(self) -> None:
        if not self.cases:
            raise UsageError("nothing maps onto an operator of opsweep")
        entries = []
        for number, (name, note, case) in enumerate(self.cases, 1):
            place = f"{number:04}"
            (self.path / place).mkdir(parents=True)
            for role, array in {**case.inputs, "output": case.output}.items():
                np.save(self.path / place / f"{role}.npy", np.asarray(array, order="C"))
            entries.append(
                {
                    "id": name,
                    "op": case.op,
                    "params": {key: value for key, value in case.params.items() if value is not None},
                    "inputs": {role: f"{place}/{role}.npy" for role in case.inputs},
                    "output": f"{place}/output.npy",
                    "note": note,
                }
            )
        lines = [f"{name}\t{reason}\n" for name, reason in self.left_out]
        (self.path / "left_out.txt").write_text("".join(lines), encoding="utf-8")
        index = {"schema": "opsweep-vectors/1", "cases": entries}
        (self.path / "cases.json").write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")
