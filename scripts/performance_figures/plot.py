"""A dot for each case: its speed against the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure

from .measurements import Timed


def draw(panels: dict[str, list[Timed]], file: Path) -> None:
    ops = sorted({case.op for cases in panels.values() for case in cases if case.peer}, reverse=True)
    figure = Figure(figsize=(3.4 * len(panels) + 1, 4.4), layout="constrained")
    for axes, (title, cases) in zip(
        figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels.items(), strict=True
    ):
        for large, shift, label in [(False, 0.14, "under 256 MB"), (True, -0.14, "256 MB or more")]:
            shown = [case for case in cases if case.peer and case.large == large]
            rows = [ops.index(case.op) + shift for case in shown]
            axes.scatter([case.speedup for case in shown], rows, s=14, alpha=0.6, label=label)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_yticks(range(len(ops)), ops)
        axes.set(title=title, xlabel="speed against the fastest peer")
        axes.grid(axis="x", alpha=0.3)
    figure.axes[0].legend(loc="upper right", fontsize=8)
    figure.savefig(file, dpi=90)
