"""For each build: its cases, and the mutants that it holds. That takes minutes to find, so it is kept in a file."""

import json
import tempfile
from concurrent.futures import Executor
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

from mutation.builds import Build, find_builds
from mutation.mutants import Mutant
from mutation.program import Opsweep, Sources
from mutation.reach import ranks_in, write_marked


@dataclass(frozen=True)
class Contents:
    cases: list[str]
    ranks: dict[Mutant, int]  # See reach.py.


Survey = dict[Build, Contents]


def write_survey(
    path: Path, opsweep: Opsweep, sources: Sources, mutants: list[Mutant], selection: list[str], threads: Executor
) -> None:
    cases = find_builds(opsweep, sources, opsweep.cases(selection), threads)
    with tempfile.TemporaryDirectory() as folder:
        write_marked(sources, mutants, Path(folder))
        ranks = list(threads.map(partial(ranks_in, marked_folder=Path(folder)), cases))
    rows = [[astuple(build), cases[build], list(own.items())] for build, own in zip(cases, ranks, strict=True)]
    path.write_text(json.dumps(rows))


def read_survey(path: Path, mutants: list[Mutant]) -> Survey:
    return {
        Build(*build): Contents(cases, {mutants[number]: rank for number, rank in ranks})
        for build, cases, ranks in json.loads(path.read_text())
    }
