"""One ONNX node, with the tensors of its test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .case import BYTES, FLOATS, Case, joined, need, need_type

CODES = (*BYTES, "uint16", "int16")


def plain_qinfo(array: np.ndarray) -> str | None:
    """ONNX's small integers are codes that stand for themselves."""
    return "1:0" if array.dtype.name in CODES else None


@dataclass
class Node:
    inputs: dict[int, np.ndarray]  # By position; optional ones may be missing.
    output: np.ndarray
    attributes: dict[str, Any]
    opset: int
    # The rest is for the nodes of a model.
    outputs: dict[int, np.ndarray] = field(default_factory=dict)
    unquantized: np.ndarray | None = None  # The floats from which DynamicQuantizeLinear made the first input.
    runner: Callable[..., "Node"] | None = None

    def part(self, kind: str, *inputs: np.ndarray | None, **attributes: object) -> "Node":
        """Runs one step of a fused node alone, for the tensor between it and the next."""
        assert self.runner is not None
        return self.runner(kind, inputs, attributes)

    def get(self, name: str, default: Any = None) -> Any:  # noqa: ANN401
        return self.attributes.get(name, default)

    def operand(self, position: int, name: str, default: Any = None) -> Any:  # noqa: ANN401
        """What older operator sets have as an attribute, and newer ones as an input."""
        return self.inputs[position].tolist() if position in self.inputs else self.get(name, default)

    def qinfo(self, scale: int | None, offset: int) -> str:
        """From the inputs at these positions."""
        parts = [self.inputs[scale] if scale else np.ones(1), self.inputs.get(offset, np.zeros(1, int))]
        need(all(len(np.unique(part)) == 1 for part in parts), "a quantization for each channel")
        return joined(*(part.item(0) for part in parts))

    def case(self, op: str, types: tuple[str, ...] = (*FLOATS, *BYTES), **params: object) -> Case:
        need_type(self.inputs[0], types)
        return Case(op, {"qinfo": plain_qinfo(self.inputs[0]), **params}, {"input": self.inputs[0]}, self.output)
