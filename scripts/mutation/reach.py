"""Guesses which mutants can matter in a build. This decides what is tried first; no outcome depends on it.

Each mutant's place is marked with a comment, which the preprocessor carries through macros and #if. Its rank is
  1  if the mark is then in a function that some kernel calls,
  2  if that kernel seems to be the variant's,
  3  if Clang also makes code of the mark's line, once it has folded the tests on types and sizes.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mutation.builds import Build
from mutation.mutants import Mutant, mutated
from mutation.program import Sources, write_sources

CLANG = [
    *("clang", "-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64--nvidiacl", "-Xclang", "-cl-ext=+cl_khr_fp16"),
    *("-Dasm=__asm__", "-w", "-O1", "-fno-unroll-loops", "-gline-tables-only", "-S", "-emit-llvm", "-o", "-", "-"),
]
MARK = re.compile(r"/\*@(\d+)\*/")
KERNEL = re.compile(r"\bkernel void (\w+)")


def write_marked(sources: Sources, mutants: list[Mutant], folder: Path) -> None:
    marks = [replace(mutant, new=f" /*@{number}*/ {mutant.old}") for number, mutant in enumerate(mutants)]
    write_sources(mutated({file: re.sub("//.*", "", source) for file, source in sources.items()}, marks), folder)


def definitions(code: str) -> Iterator[str]:
    """Splits preprocessed code at each end of a function or a declaration."""
    depth = start = 0
    for found in re.finditer("[{};]", code):
        depth += {"{": 1, "}": -1, ";": 0}[found[0]]
        if depth == 0:
            yield code[start : found.end()]
            start = found.end()


def kernels_of(variant: str, code: str) -> list[str]:
    """The one whose name starts most like the variant's, or all if none does."""
    kernels = KERNEL.findall(code)
    words = variant.split("_")
    for count in range(len(words), 0, -1):
        start = "_".join(words[:count])
        if alike := [kernel for kernel in kernels if kernel.startswith(start)]:
            return [start] if start in alike else alike
    return kernels


def used_by(kernels: list[str], code: str) -> str:
    """A function is defined before its callers, so one pass from the end finds all that the kernels call."""
    used = ""
    for definition in reversed(list(definitions(code))):
        helper = re.search(r"always_inline\)\)[^(]*?(\w+)\s*\(", definition)
        kernel = KERNEL.search(definition)
        if (helper is None or helper[1] in used) and (kernel is None or kernel[1] in kernels):
            used = definition + used
    return used


def marks_in(code: str) -> set[int]:
    return set(map(int, MARK.findall(code)))


def marks_with_code(code: str) -> set[int]:
    if not marks_in(code) or shutil.which(CLANG[0]) is None:
        return set()
    code = re.sub("#pragma unroll.*", "", code)
    tables = subprocess.run(CLANG, input=code, capture_output=True, text=True).stdout
    numbers = set(map(int, re.findall(r"DILocation\(line: (\d+)", tables)))
    return marks_in("".join(line for number, line in enumerate(code.split("\n"), 1) if number in numbers))


def ranks_in(build: Build, marked_folder: Path) -> dict[int, int]:
    """By the mutant's number."""
    ranks: dict[int, int] = {}
    for file in build.files():
        command = ["cpp", "-CC", "-P", "-nostdinc", *re.findall(r"-D\S+", build.options), file]
        code = subprocess.run(command, cwd=marked_folder, capture_output=True, text=True).stdout
        own_code = used_by(kernels_of(build.variant, code), code)
        marks = [marks_in(used_by(KERNEL.findall(code), code)), marks_in(own_code), marks_with_code(own_code)]
        for rank, numbers in enumerate(marks, 1):
            ranks |= {number: max(rank, ranks.get(number, 0)) for number in numbers}
    return ranks
