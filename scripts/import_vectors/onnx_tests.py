"""Reads ONNX's backend tests: each is a folder with model.onnx and its tensors."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
from folder import Case, Folder, UsageError, need
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx_nodes import CONVERTERS, Node


def read_tensor(path: Path) -> np.ndarray:
    return numpy_helper.to_array(onnx.load_tensor(path))


def case_of(model: onnx.ModelProto, data: Path) -> Case:
    graph = model.graph
    need(len(graph.node) == 1, "not a single operator")
    node = graph.node[0]
    need(node.op_type in CONVERTERS and node.domain in ("", "ai.onnx"), "no such operator")
    need(len(graph.output) == 1, "several outputs")
    need(all(value.type.HasField("tensor_type") for value in graph.input), "an input that is no tensor")

    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in tensors]
    tensors |= {name: read_tensor(data / f"input_{i}.pb") for i, name in enumerate(fed)}
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=1)
    inputs = {i: tensors[name] for i, name in enumerate(node.input) if name}
    return CONVERTERS[node.op_type](Node(inputs, read_tensor(data / "output_0.pb"), attributes, opset))


def add_tests(folder: Folder, root: Path) -> None:
    paths = sorted(root.rglob("model.onnx"))
    if not paths:
        raise UsageError(f"{root} holds no ONNX test: there is no model.onnx under it")
    for path in paths:
        name = ".".join(path.parent.relative_to(root).parts) or root.resolve().name
        try:
            model = onnx.load(path)
            kind = model.graph.node[0].op_type if len(model.graph.node) == 1 else "Graph"
            folder.add(name, kind, kind, partial(case_of, model, path.parent / "test_data_set_0"))
        except DecodeError as error:
            raise UsageError(f"{path.parent} holds a file that is not in ONNX's format") from error
