"""Prints the tables of docs/arithmetic.md: what each rule of closeness rejects, and what each declaration passes."""

import argparse
import importlib
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from .folders import Library, compute_folder

SOURCES = ("faults", "onednn", "xnnpack", "onnx_runtime", "ggml", "pytorch")
RULES = ("`allclose`", "`assert_close`", "`allclose` at 1e-2", "ggml's NMSE", "opsweep")
PLUGIN_OPERATORS = ("matmul", "conv2d", "pool2d", "reduce", "softmax")
DECLARATION_HEADINGS = ("Tried", "Fail", "Fail undeclared", "Of those, meet one", "Fail with a term lost")

Row = list[object]


class Evidence:
    def __init__(self, programs: Path) -> None:
        self.programs = programs
        self.rules: list[Row] = []
        self.declarations: list[Row] = []

    def run(self, program: str, *arguments: object) -> str:
        done = subprocess.run([self.programs / program, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
        if done.returncode not in (0, 1):
            raise SystemExit(2)
        return done.stdout

    def compare_rules(self, name: str, arithmetic: str, *arguments: object) -> None:
        counts = self.run("compare_rules", *arguments).split()
        if counts[0] != "0":
            self.rules.append([name, "" if arithmetic == "default" else f"`{arithmetic}`", *counts])

    def check(self, folder: Path, report_name: str, *flags: str) -> tuple[int, list[dict[str, Any]]]:
        """How many outputs were judged, and the results that failed."""
        report = folder / f"{report_name}.json"
        self.run("opsweep", "check", folder, "--json", report, *flags)
        judged = [result for result in json.loads(report.read_text())["results"] if result["status"] != "unsupported"]
        return len(judged), [result for result in judged if result["status"] != "pass"]

    def add_library(self, library: Library, folder: Path) -> None:
        self.run("opsweep", "export", *library.selection, "--inputs-only", "--dir", folder)
        has_weights = library.selection[0] in ("matmul", "conv2d")
        caught: object = ""
        if has_weights:
            compute_folder(library, folder, lose_a_term=True)
            caught = len(self.check(folder, "lost")[1])
        compute_folder(library, folder)
        self.compare_rules(library.name, library.arithmetic, "folder", folder)
        tried, failed = self.check(folder, "declared")
        undeclared = self.check(folder, "undeclared", "--arithmetic", "default")[1]
        meets = Counter(result.get("meets", "none") for result in undeclared)
        named = len(undeclared) - meets["none"] - meets["unknown"]
        self.declarations.append(
            [library.name, f"`{library.arithmetic}`", tried, len(failed), len(undeclared), named, caught]
        )


def print_table(headings: tuple[str, ...], rows: list[Row]) -> None:
    print("| Outputs of | Declared |", " | ".join(headings), "|\n|---|---|" + "--:|" * len(headings))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/evidence", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder with opsweep and compare_rules")
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES[:4], help="by default, the first four")
    parser.add_argument("--filter", type=re.compile, default="", help="only the libraries' rows that match")
    parser.add_argument("--keep", type=Path, help="a new folder for the libraries' vector folders and reports")
    options = parser.parse_args()

    evidence = Evidence(options.programs)
    for source in options.only:
        if source == "faults":
            evidence.compare_rules("Planted faults", "default", "faults")
        elif source in ("onednn", "xnnpack"):
            evidence.compare_rules(source, "default", "backend", source, "default", *PLUGIN_OPERATORS)
        else:
            for number, library in enumerate(importlib.import_module(f".{source}", __package__).LIBRARIES):
                if options.filter.search(library.name):
                    with tempfile.TemporaryDirectory() as scratch:
                        evidence.add_library(library, Path(options.keep or scratch) / f"{source}-{number}")
    print_table(("Tried", *RULES), evidence.rules)
    print_table(DECLARATION_HEADINGS, evidence.declarations)


main()
