"""Markdown tables."""

import statistics
from collections import defaultdict
from pathlib import Path

from .measurements import Timed


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def summary_row(name: str, cases: list[Timed]) -> list[str]:
    shares = sorted(case.share for case in cases if case.large)
    speedups = [case.speedup for case in cases if case.speedup]
    contested = [case.speedup for case in cases if case.speedup and not case.peer_at_limit]
    return [
        name,
        str(len(cases)),
        f"{shares[0]:.0%} / {statistics.median(shares):.0%} / {shares[-1]:.0%}" if shares else "",
        str(len(speedups)),
        f"{statistics.geometric_mean(contested):.2f}x" if contested else "",
        f"{statistics.median(contested):.2f}x" if contested else "",
        f"{min(speedups):.2f}x" if speedups else "",
    ]


def per_operator(cases: list[Timed]) -> str:
    header = ["Operator", "Cases", "Share of copy", "With a peer", "Mean", "Median", "Least"]
    ops = sorted({case.op for case in cases})
    rows = [summary_row(f"`{op}`", [case for case in cases if case.op == op]) for op in ops]
    memory_bound = [case for case in cases if case.op not in ("matmul", "conv2d")]
    return markdown(header, [*rows, summary_row("All but the products", memory_bound), summary_row("All", cases)])


def spread(values: list[float], form: str) -> str:
    shown = [min(values), statistics.median(values), max(values)] if len(values) > 1 else values
    return " / ".join(form.format(value) for value in shown)


def per_kind(cases: list[Timed]) -> str:
    rows = []
    for kind in sorted({case.kind for case in cases}):
        own = [case for case in cases if case.kind == kind]
        speedups = [case.speedup for case in own if case.speedup]
        shares = spread([case.share for case in own], "{:.0%}")
        rows.append([kind, str(len(own)), shares, str(len(speedups)), spread(speedups, "{:.2f}x")])
    return markdown(["Work", "Cases", "Share of copy", "With a peer", "Speed against it"], rows)


def instructions(folder: Path) -> str:
    counts: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(folder.glob("neon-*.txt")):
        for case, backend, elements, executed in map(str.split, path.read_text().splitlines()):
            counts[case][backend] = f"{int(executed) / int(elements):.3g}"
    backends = ["neon", "acl", "xnnpack"]
    rows = [[f"`{case}`", *(found.get(backend, "") for backend in backends)] for case, found in counts.items()]
    return markdown(["Case", *backends], rows)
