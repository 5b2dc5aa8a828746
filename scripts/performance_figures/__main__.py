import sys
from pathlib import Path

from . import measurements, plot, tables

folder = Path(sys.argv[1])
measured = {
    "GPU": measurements.load(folder, "gpu-*.json", "torch-*.json"),
    "GPU, portable variants": measurements.load(folder, "portable-*.json"),
    "x86": measurements.load(folder, "x86-*.json"),
    "x86 without AMX": measurements.load(folder, "vnni-*.json"),
    "x86, 8 threads": measurements.load(folder, "threads-*.json"),
}
for title, cases in measured.items():
    if cases:
        print(f"## {title}\n\n{tables.per_kind(cases)}\n")
if measured["x86"]:
    print(f"## x86, in summary\n\n{tables.x86_summary(measured['x86'], measured['x86 without AMX'])}\n")
panels = {title: measured[title] for title in ("GPU", "x86") if measured[title]}
print(f"## NEON\n\n{tables.instructions(folder)}")
if panels:
    plot.draw(panels, folder / "performance.png")
