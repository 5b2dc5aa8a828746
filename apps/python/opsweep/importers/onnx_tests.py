"""Reads ONNX's backend tests: folders with model.onnx and its tensors, or those that the onnx package generates."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from .._program import UsageError
from . import onnx_transformer_nodes
from .case import Case, need
from .folder import Folder
from .onnx_node import Node
from .onnx_nodes import CONVERTERS


def stored_tensor(data: Path, role: str, position: int) -> np.ndarray:
    return numpy_helper.to_array(onnx.load_tensor(data / f"{role}_{position}.pb"))


def case_of(model: onnx.ModelProto, tensor_of: Callable[[str, int], np.ndarray]) -> Case:
    """`tensor_of` takes "input" or "output", and a position."""
    graph = model.graph
    need(len(graph.node) == 1, "not a single operator")
    node = graph.node[0]
    need(node.op_type in CONVERTERS and node.domain in ("", "ai.onnx"), "no such operator")
    need(len(graph.output) == 1 or node.op_type in onnx_transformer_nodes.CONVERTERS, "several outputs")
    need(all(value.type.HasField("tensor_type") for value in graph.input), "an input that is no tensor")

    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in tensors]
    tensors |= {name: tensor_of("input", i) for i, name in enumerate(fed)}
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=1)
    inputs = {i: tensors[name] for i, name in enumerate(node.input) if name}
    return CONVERTERS[node.op_type](Node(inputs, tensor_of("output", 0), attributes, opset))


def add_test(folder: Folder, name: str, model: onnx.ModelProto, tensor_of: Callable[[str, int], np.ndarray]) -> None:
    kind = model.graph.node[0].op_type if len(model.graph.node) == 1 else "Graph"
    folder.add(name, kind, kind, partial(case_of, model, tensor_of))


def generated_tensor(test: TestCase, role: str, position: int) -> np.ndarray:
    tensor = test.data_sets[0][role == "output"][position]
    return numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else np.asarray(tensor)


def add_tests_of_the_package(folder: Folder) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some tests overflow on purpose.
        tests = collect_testcases()
    for test in tests:
        add_test(folder, test.name, test.model, partial(generated_tensor, test))


def add_tests(folder: Folder, root: Path) -> None:
    paths = sorted(root.rglob("model.onnx"))
    if not paths:
        raise UsageError(f"{root} holds no ONNX test: there is no model.onnx under it")
    for path in paths:
        name = ".".join(path.parent.relative_to(root).parts) or root.resolve().name
        try:
            add_test(folder, name, onnx.load(path), partial(stored_tensor, path.parent / "test_data_set_0"))
        except DecodeError as error:
            raise UsageError(f"{path.parent} holds a file that is not in ONNX's format") from error
