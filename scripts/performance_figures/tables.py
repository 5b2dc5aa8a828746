"""Markdown tables."""

import statistics
from collections import defaultdict
from pathlib import Path

from .measurements import Timed


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def spread(values: list[float], form: str) -> str:
    shown = [min(values), statistics.median(values), max(values)] if len(values) > 2 else sorted(values)
    return " / ".join(form.format(value) for value in shown)


def kind_row(kind: str, cases: list[Timed]) -> list[str]:
    speedups = [case.speedup for case in cases if case.speedup]
    shares = spread([case.share for case in cases], "{:.0%}")
    return [kind, str(len(cases)), shares, str(len(speedups)), spread(speedups, "{:.2f}x")]


def per_kind(cases: list[Timed]) -> str:
    kinds = sorted({case.kind for case in cases})
    rows = [kind_row(kind, [case for case in cases if case.kind == kind]) for kind in kinds]
    if others := [case for case in cases if case.op not in ("matmul", "conv2d", "attention")]:
        rows.append(kind_row("All but products and attention", others))
    return markdown(["Work", "Cases", "Share of copy", "With a peer", "Speed against it"], rows)


def instructions(folder: Path) -> str:
    counts: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(folder.glob("neon-*.txt")):
        for case, backend, elements, executed in map(str.split, path.read_text().splitlines()):
            counts[case][backend] = f"{int(executed) / int(elements):.3g}"
    backends = ["neon", "acl", "xnnpack"]
    rows = [[f"`{case}`", *(found.get(backend, "") for backend in backends)] for case, found in counts.items()]
    return markdown(["Case", *backends], rows)
