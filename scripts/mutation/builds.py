"""Finds the OpenCL programs that the cases compile."""

import itertools
import re
from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass

from mutation.program import Opsweep, Sources

# A product builds this program before its own, which is the one of interest.
PACKING_FILE = "product_pack.cl"


@dataclass(frozen=True, order=True)
class Build:
    """A variant of an operator, with the program that it compiles for some of the cases."""

    op: str
    variant: str
    file: str
    options: str

    def files(self) -> list[str]:
        return [self.file, PACKING_FILE] if self.file.startswith("product") else [self.file]

    def traits(self) -> set[str]:
        return {self.op, self.variant, self.file, *self.options.split()}


def find_builds(opsweep: Opsweep, sources: Sources, cases: list[str], threads: Executor) -> dict[Build, list[str]]:
    """With broken sources, each case fails at once, and its reason names the file and the build options."""
    programs = [file for file, source in sources.items() if "#pragma once" not in source and file != PACKING_FILE]
    broken = dict.fromkeys(programs, "#error\n")
    # By operator and type, since those share few programs.
    parts = [list(part) for _, part in itertools.groupby(sorted(cases), lambda case: case.split("/")[:2])]
    builds = defaultdict(list)
    for results in threads.map(lambda part: opsweep.run(broken, "all", part), sorted(parts, key=len, reverse=True)):
        for result in results:
            if found := re.match(r"(\S+) did not compile with ([^;]*)", result.get("reason", "")):
                builds[Build(result["op"], result["variant"], found[1], found[2])].append(result["id"])
    return dict(sorted(builds.items()))
