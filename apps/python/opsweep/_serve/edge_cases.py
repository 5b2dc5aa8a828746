"""The dataset of a user's operator: each dimension in turn takes sizes at the edges of vectors and blocks, while the
others stay small. How far it grows depends on the reference's work, which for attention is its square."""

import itertools
from collections.abc import Callable
from typing import Any

from .._operator import Operator

Sizes = dict[str, int]
Row = dict[str, Any]

EDGES = (1, 2, 7, 16, 31, 33, 64, 127, 129, 257, 1025, 4096, 4099)
NIGHTLY_EDGES = (*range(3, 19), *(power + step for power in (32, 64, 128, 256, 512, 1024, 2048) for step in (-1, 0, 1)))
SMALL_SIZES = (3, 4, 5, 2, 6, 8)
MIDDLE_SIZE = 70
MOST_WORK = 250_000

USUAL_RANGE = "-4:4"
# An epsilon shows only on small values, and a missing shift by the maximum only on large ones.
PATTERNS = [("uniform", "-0.002:0.002"), ("uniform", "-100:100")] + [
    (fill, USUAL_RANGE) for fill in ("spike", "negative", "offset", "sparse")
]
NIGHTLY_FILLS = ["uniform", "dip", "constant", "ties", "positive", "integers"]
TYPES = ["f32", "f16", "bf16"]


def _largest_edge(name: str, dimensions: list[str], work_at: Callable[[Sizes], int | None]) -> int:
    largest = EDGES[1]
    for size in EDGES[2:]:
        if (work_at(dict.fromkeys(dimensions, 4) | {name: size}) or 0) > MOST_WORK:
            break
        largest = size
    return largest


def _columns(rows: list[Row]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in rows] for key in rows[0]}


def dataset_for(operator: Operator, work_at: Callable[[Sizes], int | None]) -> dict[str, Any]:
    """`work_at` gives None for sizes that the reference does not take."""
    dimensions = operator.dimensions
    largest = {name: _largest_edge(name, dimensions, work_at) for name in dimensions}
    turns = itertools.count()

    def sizes_with(given: Sizes) -> Row:
        turn = next(turns)
        return {name: SMALL_SIZES[(turn + i) % len(SMALL_SIZES)] for i, name in enumerate(dimensions)} | given

    def along_each(edges: tuple[int, ...]) -> list[Row]:
        return [sizes_with({name: size}) for name in dimensions for size in edges if size <= largest[name]] or [{}]

    def group(mode: str, rows: list[Row], **others: list[Any]) -> dict[str, Any]:
        columns = _columns(rows)
        zipped = {"zip": [list(columns)]} if len(columns) > 1 else {}
        return {"op": operator.name, "modes": [mode], "sweep": {"dtype": TYPES} | others | columns} | zipped

    middle = [{name: min(MIDDLE_SIZE, size)} for name, size in largest.items()] or [{}]
    longest = [{name: size} for name, size in largest.items()]
    rows = [row | {"fill": "uniform", "fill_range": USUAL_RANGE} for row in along_each(EDGES)]
    for fill, fill_range in PATTERNS:
        places = middle + longest if fill in ("spike", "sparse") else middle
        rows += [sizes_with(given) | {"fill": fill, "fill_range": fill_range} for given in places]
    middle_rows = [sizes_with(given) for given in middle]
    switches = {
        one["name"].lower(): one["choices"] or [False, True]
        for one in operator.params
        if one["choices"] or isinstance(one["default"], bool)
    }
    return {
        "schema": "opsweep-dataset/1",
        "fallback": {"dtype": TYPES},
        "fallback_in_step": _columns(rows),
        "groups": [
            group("precommit", rows),
            group("precommit", middle_rows, view=["padded", "transposed"]),
            group("precommit", middle_rows, misalign=[1]),
            group("precommit", middle_rows, **switches),
            group("nightly", along_each(NIGHTLY_EDGES), fill=NIGHTLY_FILLS),
            group("benchmark", [sizes_with(given) for given in longest] or [{}]),
        ],
    }
