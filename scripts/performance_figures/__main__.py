import sys
from pathlib import Path

from . import measurements, plot, tables

folder = Path(sys.argv[1])
measured = {
    "GPU": measurements.load(folder, "gpu-*.json", "torch-*.json"),
    "x86, 1 thread": measurements.load(folder, "x86-*-1.json"),
    "x86, 2 threads": measurements.load(folder, "x86-*-2.json"),
}
panels = {title: cases for title, cases in measured.items() if cases}
for title, cases in panels.items():
    print(f"## {title}\n\n{tables.per_kind(cases) if title == 'GPU' else tables.per_operator(cases)}\n")
if portable := measurements.load(folder, "portable-*.json"):
    print(f"## GPU, portable variants\n\n{tables.per_kind(portable)}\n")
print(f"## NEON\n\n{tables.instructions(folder)}")
if panels:
    plot.draw(panels, folder / "performance.png")
