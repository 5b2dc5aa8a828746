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
    if others := [case for case in cases if case.op not in ("matmul", "conv2d", "attention", "roi_align")]:
        rows.append(kind_row("All but products, attention and `roi_align`", others))
    return markdown(["Work", "Cases", "Share of copy", "With a peer", "Speed against it"], rows)


def x86_summary(cases: list[Timed], without_amx: list[Timed]) -> str:
    def group(case: Timed) -> str:
        if case.op == "attention":
            return "Attention"
        if case.op not in ("matmul", "conv2d"):
            return "All other operators"
        if case.int8_operands:
            return "Block products of 1 to 512 rows"
        has_amx = case.params["dtype"] != "f32" and "depthwise" not in case.kind and case not in without_amx
        return f"Convolutions and dense products {'with' if has_amx else 'without'} AMX"

    speedups: dict[str, list[float]] = defaultdict(list)
    for case in cases + without_amx:
        if case.speedup:
            speedups[group(case)].append(case.speedup)
    rows = [
        [name, str(len(found)), spread(found, "{:.2f}x"), f"{statistics.geometric_mean(found):.2f}x"]
        for name, found in sorted(speedups.items())
    ]
    return markdown(["Summary", "Cases", "Speed against the fastest peer", "Geometric mean"], rows)


def instructions(folder: Path) -> str:
    counts: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(folder.glob("neon-*.txt")):
        for case, backend, elements, executed in map(str.split, path.read_text().splitlines()):
            counts[case][backend] = f"{int(executed) / int(elements):.3g}"
    backends = ["neon", "acl", "xnnpack"]
    rows = [[f"`{case}`", *(found.get(backend, "") for backend in backends)] for case, found in counts.items()]
    return markdown(["Case", *backends], rows)
