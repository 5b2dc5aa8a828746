"""Runs single ONNX nodes in ONNX Runtime."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from .case import NoMatch, one_line
from .onnx_node import Node

MICROSOFT = "com.microsoft"
RUNS = 3
LARGEST_CONSTANT = 1 << 30  # A model in one message cannot pass 2 GiB.


def session_options(level: onnxruntime.GraphOptimizationLevel) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return options


def kind_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def value_info(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


class Runner:
    def __init__(self, model: onnx.ModelProto, scratch: Path) -> None:
        self.model, self.scratch = model, scratch
        self.opsets = {MICROSOFT: 1} | {entry.domain: entry.version for entry in model.opset_import}

    def run(self, node: onnx.NodeProto, values: dict[str, Any], constants: Iterable[str]) -> tuple[Node, float]:
        """Gives the node with its tensors, and the least time of its kernel. Constants may be packed beforehand."""
        stored = {name for name in constants if values[name].nbytes <= LARGEST_CONSTANT}
        fed = {name: value for name, value in values.items() if name not in stored}
        results = {position: name for position, name in enumerate(node.output) if name}
        options = session_options(onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
        options.enable_profiling, options.profile_file_prefix = True, str(self.scratch / "profile")
        try:
            graph = helper.make_graph(
                [node],
                "alone",
                [value_info(name, value) for name, value in fed.items()],
                [onnx.ValueInfoProto(name=name) for name in results.values()],
                [numpy_helper.from_array(values[name], name) for name in stored],
            )
            model = helper.make_model(
                graph,
                opset_imports=[helper.make_opsetid(*entry) for entry in self.opsets.items()],
                ir_version=max(self.model.ir_version, 4),
                functions=self.model.functions,
            )
            session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            for _ in range(RUNS):
                outputs = dict(zip(results, session.run(list(results.values()), fed), strict=True))
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise NoMatch(f"ONNX Runtime cannot run it ({one_line(error)})") from error
        inputs = {position: values[name] for position, name in enumerate(node.input) if name}
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        first = next(iter(outputs.values()))
        done = Node(inputs, first, attributes, self.opsets.get("", 1), outputs, runner=self.run_part)
        return done, least_seconds(Path(session.end_profiling()))

    def run_part(self, kind: str, inputs: tuple[np.ndarray | None, ...], attributes: dict[str, Any]) -> Node:
        domain, _, op_type = kind.rpartition(".")
        names = ["" if array is None else f"input{position}" for position, array in enumerate(inputs)]
        node = helper.make_node(op_type, names, ["output"], domain=domain, **attributes)
        values = {name: np.asarray(array, order="C") for name, array in zip(names, inputs, strict=True) if name}
        return self.run(node, values, [])[0]


def least_seconds(profile: Path) -> float:
    """One node may take several kernels, such as the casts around a type that ONNX Runtime has no kernel for."""
    microseconds: dict[str, list[int]] = {}
    for event in json.loads(profile.read_text(errors="replace"), strict=False):
        if event["name"].endswith("_kernel_time"):
            microseconds.setdefault(event["name"], []).append(event["dur"])
    profile.unlink()
    return 1e-6 * sum(map(min, microseconds.values()))
