"""Measures the estimated bounds of @opsweep.operator: the faults that they catch, and the sound kernels that they
reject, beside the usual tolerances on the same outputs.

    python scripts/fused_operators [OPERATOR ...]

It needs PyTorch, and uses CUDA if there is a device.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from operators import OPERATORS

RULES = ("estimated", "allclose", "assert_close")
TYPES = {"torch.float32": "f32", "torch.bfloat16": "bf16"}
Rejections = dict[tuple[str, str], set[str]]
"""By variant and type: the rules under which any case fails."""


def sweep(name: str, options: argparse.Namespace) -> Rejections:
    with tempfile.TemporaryDirectory() as folder:
        log, report = Path(folder, "log"), Path(folder, "report.json")
        settings = {"FUSED_OPERATOR": name, "FUSED_LOG": str(log), "FUSED_COMPILE": str(options.compile)}
        command = [options.opsweep, "run", "--plugin", str(Path(__file__).with_name("kernels.py")), "--variant", "all"]
        command += ["--where=dtype=f32,bf16", "--where=view=dense", "--where=misalign=0", "--jobs=1", "--threads=1"]
        environment = os.environ | settings | {"OPSWEEP_PYTHON": sys.executable, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        done = subprocess.run(
            [*command, "--json", report], env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 1):
            raise SystemExit(done.stderr)
        rejections: Rejections = {}
        for call in map(json.loads, log.read_text().splitlines()):
            rules = rejections.setdefault((call["variant"], TYPES[call["dtype"]]), set())
            rules.update(rule for rule in RULES[1:] if not call[rule])
        for result in json.loads(report.read_text())["results"]:
            if result["status"] in ("pass", "unsupported"):
                continue
            if "error" not in result:
                raise SystemExit(f"{result['id']} [{result['variant']}]: {result['reason']}")
            rules = rejections[result["variant"], result["params"]["dtype"]]
            if "estimated" not in rules and not result["variant"].startswith("fault"):
                ratio = result["error"]["worst_ratio"]
                print(f"false alarm: {result['id']} [{result['variant']}], {ratio} times the bound")
            rules.add("estimated")
    return rejections


def main() -> None:
    parser = argparse.ArgumentParser("fused_operators", description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(OPERATORS))
    parser.add_argument("--opsweep", default=str(Path(__file__).parents[1] / "opsweep"), help="the program to use")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="torch.compile too")
    options = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = dict(
            zip(options.operators, pool.map(lambda name: sweep(name, options), options.operators), strict=True)
        )
    rows = [(name, *key, rules) for name, rejections in found.items() for key, rules in rejections.items()]
    for name, variant, dtype, rules in rows:
        if variant.startswith("fault") and "estimated" not in rules:
            print(f"missed: {name} in {dtype}, {OPERATORS[name][2][int(variant[-1]) - 1]}")
    print(f"\n| | {' | '.join(RULES)} |\n|---|---|---|---|")
    for title, faulty in (("Faults caught", True), ("Sound kernels rejected", False)):
        for dtype in TYPES.values():
            chosen = [
                rules for _, variant, own, rules in rows if own == dtype and variant.startswith("fault") == faulty
            ]
            counts = " | ".join(str(sum(rule in rules for rules in chosen)) for rule in RULES)
            print(f"| {title} in {dtype}, of {len(chosen)} | {counts} |")


main()
