"""opsweep's timings, each beside its fastest peer's."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OWN_BACKENDS = ("cpu", "cl:gpu")
FLOATS = ("f32", "f16", "bf16")
LARGE_BYTES = 256_000_000
# A peer that is itself this near the copy rate leaves no room to beat it.
PEER_AT_LIMIT = 0.85


@dataclass
class Timed:
    case: str
    op: str
    params: dict[str, Any]
    timing: dict[str, Any]
    peer: dict[str, Any] | None

    @property
    def kind(self) -> str:
        """Products and attention are different work at different sizes."""
        if self.op == "attention":
            return "Decode attention" if self.params["shape"][2] == 1 else "Prefill attention"
        if self.op != "matmul":
            return f"`{self.op}`"
        rows = math.prod(self.params["shape"][:-1])
        weights = self.params.get("weights_dtype", self.params["dtype"])
        if self.params["dtype"] not in FLOATS:
            return f"int8 products, {'1 to 16' if rows <= 16 else 'many'} rows"
        if weights in FLOATS:
            return f"{'`f32`' if weights == 'f32' else '16-bit'} weights, {'1 to 16' if rows <= 16 else 'many'} rows"
        return f"4- to 8-bit weights, {'1 row' if rows == 1 else '2 to 16 rows' if rows <= 16 else 'many rows'}"

    @property
    def large(self) -> bool:
        return bool(self.timing["bytes"] >= LARGE_BYTES)

    @property
    def share(self) -> float:
        return float(self.timing["share_of_copy"])

    @property
    def speedup(self) -> float | None:
        return self.peer["median_ns"] / self.timing["median_ns"] if self.peer else None

    @property
    def peer_at_limit(self) -> bool:
        """By our own copy, so that a slow copy of the peer's cannot excuse a case."""
        return self.speedup is not None and self.large and self.share / self.speedup > PEER_AT_LIMIT


def load(folder: Path, *patterns: str) -> list[Timed]:
    results = [
        result
        for pattern in patterns
        for path in sorted(folder.glob(pattern))
        for result in json.loads(path.read_text())["results"]
        if "timing" in result
    ]
    peers: dict[str, dict[str, Any]] = {}
    for result in sorted(results, key=lambda result: -result["timing"]["median_ns"]):
        if result["backend"] not in OWN_BACKENDS:
            peers[result["id"]] = result["timing"]
    own = {result["id"]: result for result in results if result["backend"] in OWN_BACKENDS}
    return [
        Timed(case, result["op"], result["params"], result["timing"], peers.get(case))
        for case, result in sorted(own.items())
    ]
