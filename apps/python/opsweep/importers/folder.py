"""Writes a vector folder case by case, so that a model need not fit in memory twice."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._program import UsageError, call_program
from .case import ALL_TYPES, SMALL_FLOATS, Case, NoMatch, need, need_type, one_line

MAX_RANK = 8


@dataclass
class Source:
    """A node of a model, or a test. It becomes one case, several or none."""

    name: str
    kind: str
    seconds: float | None  # None if it could not run.
    entries: list[dict[str, Any]] = field(default_factory=list)
    left_out_for: str = ""

    @property
    def reason(self) -> str:
        return one_line(f"{self.kind}: {self.left_out_for}")


def need_storable(case: Case) -> None:
    for array in (*case.inputs.values(), case.output):
        need_type(array, (*ALL_TYPES, *SMALL_FLOATS), "tensor")
        need(array.size > 0, "an empty tensor")
        need(array.ndim <= MAX_RANK, f"more than {MAX_RANK} dimensions")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sources: list[Source] = []
        self.model: dict[str, Any] = {}  # Its name and runtime. Empty for ONNX's tests.
        self.about: dict[str, object] = {}  # Other keys of the index.
        self.inputs_by_content: dict[object, str] = {}
        self.cases_stored = 0

    def add(self, name: str, note: str, kind: str, make: Callable[[], Case | list[Case]], seconds: float = 0) -> None:
        source = Source(name, kind, seconds)
        self.sources.append(source)
        try:
            made = make()
            cases = made if isinstance(made, list) else [made]
            for case in cases:
                need_storable(case)
        except NoMatch as reason:
            source.left_out_for = str(reason)
        except Exception as error:  # A node in a form that no converter foresaw must not cost the others.
            source.left_out_for = f"a form that the importer does not know ({one_line(repr(error))})"
        else:
            for part, case in enumerate(cases, 1):
                source.entries.append(self.store(f"{name}.{part}" if len(cases) > 1 else name, note, case))

    def add_unrun(self, name: str, kind: str, reason: str) -> None:
        self.sources.append(Source(name, kind, None, left_out_for=reason))

    def save(self, file: str, array: np.ndarray) -> str:
        (self.path / file).parent.mkdir(exist_ok=True)
        np.save(self.path / file, np.asarray(array, order="C"))
        return file

    def save_input(self, file: str, array: np.ndarray) -> str:
        """Equal inputs share a file. Outputs never do, since users write their own over them."""
        array = np.asarray(array, order="C")
        content = (array.dtype.name, array.shape, hashlib.sha256(array.reshape(-1).view(np.uint8)).digest())
        if content not in self.inputs_by_content:
            self.inputs_by_content[content] = self.save(file, array)
        return self.inputs_by_content[content]

    def store(self, name: str, note: str, case: Case) -> dict[str, Any]:
        self.cases_stored += 1
        place = f"{self.cases_stored:04}"
        return {
            "id": name,
            "op": case.op,
            "params": {key: value for key, value in case.params.items() if value is not None},
            "inputs": {role: self.save_input(f"{place}/{role}.npy", array) for role, array in case.inputs.items()},
            "output": self.save(f"{place}/output.npy", case.output),
            "note": note,
            **({"arithmetic": case.arithmetic} if case.arithmetic else {}),
        }

    def write_index(self, entries: list[dict[str, Any]]) -> None:
        index = {"schema": "opsweep-vectors/1", **self.about, "cases": entries}
        (self.path / "cases.json").write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")

    def leave_out_what_is_refused(self) -> None:
        """The program refuses a whole folder for one invalid case, and it alone knows every operator's rules."""
        unchecked = [(source, entry) for source in self.sources for entry in source.entries]
        while unchecked:
            self.write_index([entry for _, entry in unchecked])
            try:
                call_program("list", "cases", f"--vectors={self.path}")
                return
            except UsageError as error:
                refusal = re.search(r"cases\.json: cases\[(\d+)\]\S* (.*)", str(error))
                if not refusal:
                    raise
            source, _ = unchecked[int(refusal[1])]
            source.entries, source.left_out_for = [], refusal[2]
            unchecked = unchecked[int(refusal[1]) + 1 :]

    def record_coverage(self, left_out: list[Source]) -> str:
        whole = sum(source.seconds or 0 for source in self.sources) or 1
        covered = round(sum(source.seconds or 0 for source in self.sources if source.entries) / whole, 6)
        nodes = [
            {"id": s.name, "reason": s.reason, "time_share": None if s.seconds is None else round(s.seconds / whole, 6)}
            for s in left_out
        ]
        self.about["model"] = self.model | {"covered": covered, "left_out": nodes}
        unrun = sum(source.seconds is None for source in left_out)
        return (
            f"The cases cover {covered:.1%} of the time of {self.model['name']} in {self.model['runtime']}"
            + (", without the other blocks" if "blocks" in self.model else "")
            + (f"; {unrun} of its nodes could not run, and have no time" if unrun else "")
        )

    def finish(self) -> str:
        """Writes the index, and gives a summary."""
        self.leave_out_what_is_refused()
        entries = [entry for source in self.sources for entry in source.entries]
        left_out = [source for source in self.sources if source.left_out_for]
        reasons = [source.reason for source in left_out]
        lines = [*counted("left out", reasons), *counted("imported", [entry["op"] for entry in entries])]
        if not entries:
            raise UsageError("\n".join([*lines, "nothing maps onto an operator of opsweep"]))

        text = "".join(f"{source.name}\t{source.reason}\n" for source in left_out)
        (self.path / "left_out.txt").write_text(text, encoding="utf-8")
        if self.model:
            lines.append(self.record_coverage(left_out))
        self.write_index(entries)
        return "\n".join(lines)


def counted(title: str, names: list[str]) -> list[str]:
    return [f"{len(names)} {title}", *(f"{n:6}  {name}" for name, n in sorted(Counter(names).items()))]
