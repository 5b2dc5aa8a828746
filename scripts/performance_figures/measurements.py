"""opsweep's timings, each beside its fastest peer's."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OWN_BACKENDS = ("cpu", "cl:gpu")
FLOATS = ("f32", "f16", "bf16")
LARGE_BYTES = 256_000_000


@dataclass
class Timed:
    case: str
    op: str
    params: dict[str, Any]
    timing: dict[str, Any]
    peer: dict[str, Any] | None
    int8_operands: bool

    @property
    def kind(self) -> str:
        """Products and attention are different work at different sizes."""
        if self.op == "attention":
            return "Decode attention" if self.params["shape"][2] == 1 else "Prefill attention"
        if self.op == "conv2d":
            form = "depthwise" if self.params["groups"] > 1 else "dense"
            return f"`conv2d`, {form}, {'floats' if self.params['dtype'] in FLOATS else 'int8'}"
        if self.op != "matmul":
            return f"`{self.op}`"
        rows = math.prod(self.params["shape"][:-1])
        weights = self.params.get("weights_dtype", self.params["dtype"])
        if self.params["dtype"] not in FLOATS:
            return f"int8 products, {'1 to 16' if rows <= 16 else 'many'} rows"
        if weights in FLOATS:
            return f"{'`f32`' if weights == 'f32' else '16-bit'} weights, {'1 to 16' if rows <= 16 else 'many'} rows"
        count = "1 row" if rows == 1 else "2 to 16 rows" if rows <= 16 else "many rows"
        return f"4- to 8-bit weights, {count}{', int8 operands' if self.int8_operands else ''}"

    @property
    def large(self) -> bool:
        return bool(self.timing["bytes"] >= LARGE_BYTES)

    @property
    def share(self) -> float:
        return float(self.timing["share_of_copy"])

    @property
    def speedup(self) -> float | None:
        return self.peer["median_ns"] / self.timing["median_ns"] if self.peer else None


def has_int8_operands(result: dict[str, Any]) -> bool:
    return "operands=int8" in result.get("arithmetic", "")


def fastest_peer(case: str, peers: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    """A large product on 4-bit weights is also held against the same one on weights of the input's type."""
    forms = (case, re.sub("/weights_dtype=[^/]*", "", case))
    timings = [peers[form] for form in forms if form in peers]
    return min(timings, key=lambda timing: timing["median_ns"]) if timings else None


def load(folder: Path, *patterns: str) -> list[Timed]:
    results = [
        result
        for pattern in patterns
        for path in sorted(folder.glob(pattern))
        for result in json.loads(path.read_text())["results"]
        if "timing" in result
    ]
    # Where a case has several times, the fastest comes last and stays.
    results.sort(key=lambda result: -result["timing"]["median_ns"])
    peers = {result["id"]: result["timing"] for result in results if result["backend"] not in OWN_BACKENDS}
    own = {(result["id"], has_int8_operands(result)): result for result in results if result["backend"] in OWN_BACKENDS}
    return [
        Timed(case, result["op"], result["params"], result["timing"], fastest_peer(case, peers), int8)
        for (case, int8), result in sorted(own.items())
    ]
