"""Walks through an ONNX model as ONNX Runtime would run it, and keeps every node with its tensors."""

import copy
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from .._program import UsageError
from .blocks import Blocks
from .case import NoMatch, need, one_line
from .folder import Folder
from .onnx_fused_nodes import cases_of
from .onnx_inputs import dimensions_of, dtype_of, model_inputs, seeded
from .onnx_run import Runner, kind_of, session_options

# Within a model these only rename their input. Alone they copy it, so their times say nothing.
FREE = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Constant")
BLOCK_IN_NAME = re.compile(r"\b(?:layers?|h|blocks?)[./_](\d+)")


def load(path: Path) -> onnx.ModelProto:
    """Without the external data, which is read when a node needs it."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError as error:
        raise UsageError(f"{path} is cut short, or no ONNX model: {one_line(error)}") from error
    if not model.graph.node or not model.opset_import:
        raise UsageError(f"{path} is cut short, or no ONNX model: it has no nodes or no operator set")
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        place = external_data_helper.ExternalDataInfo(tensor)
        file = path.parent / place.location
        if not file.is_file():
            raise UsageError(f"{path} keeps its weights in {file}, which is missing")
        if file.stat().st_size < (place.offset or 0) + (place.length or 0):
            raise UsageError(f"{file} is cut short: it ends before the weights {tensor.name!r}")
    return model


def fused(path: Path, scratch: Path) -> Path:
    """The graph after ONNX Runtime's fusions, short of those that change layouts to suit this CPU."""
    options = session_options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    options.optimized_model_filepath = str(scratch / "fused.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "fused.data")
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # One unknown node is enough for that.
        print(f"ONNX Runtime cannot load the whole model, so its nodes run as stored: {one_line(error)}")
        return path
    return scratch / "fused.onnx"


def subgraphs_of(node: onnx.NodeProto) -> dict[str, onnx.GraphProto]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def names_read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs_of(node).values():
        yield from (value.name for value in graph.output)
        for inner in graph.node:
            yield from names_read_by(inner)


class Walk:
    def __init__(self, folder: Folder, blocks: Blocks, path: Path, scratch: Path, random: np.random.Generator) -> None:
        self.folder, self.blocks, self.path, self.random = folder, blocks, path, random
        self.model = load(path)
        self.runner = Runner(self.model, scratch)
        self.values: dict[str, Any] = {}
        self.stored: dict[str, onnx.TensorProto] = {}
        self.declared: dict[str, onnx.ValueInfoProto] = {}
        self.unquantized: dict[str, np.ndarray] = {}
        self.reads_left = Counter(name for node in self.model.graph.node for name in names_read_by(node))
        self.count = 0

    def value(self, name: str) -> Any:
        if name in self.stored and name not in self.values:
            try:
                # Reading external data leaves it in the tensor, so that is a copy.
                return numpy_helper.to_array(copy.deepcopy(self.stored[name]), str(self.path.parent))
            except (onnx.checker.ValidationError, ValueError) as error:
                raise UsageError(f"cannot read the weights {name!r}: {one_line(error)}") from error
        if name not in self.values and name in self.declared:  # Its node could not run.
            about = self.declared[name]
            shape = [size for size in dimensions_of(about) if isinstance(size, int)]
            if about.type.tensor_type.HasField("shape") and shape == dimensions_of(about):
                self.values[name] = seeded(name, dtype_of(about), shape, self.random)
        need(name in self.values, "its input comes from a node that could not run")
        return self.values[name]

    def add_graph(self, graph: onnx.GraphProto) -> None:
        self.stored |= {tensor.name: tensor for tensor in graph.initializer}
        self.declared |= {value.name: value for value in (*graph.value_info, *graph.output)}
        for node in graph.node:
            self.count += 1
            name = f"{self.count:04}_{node.op_type.lower()}"
            try:
                if node.op_type == "If":
                    self.add_branch(node)
                else:
                    self.add_node(name, node)
            except NoMatch as reason:
                self.folder.add_unrun(name, kind_of(node), str(reason))

    def add_branch(self, node: onnx.NodeProto) -> None:
        branch = subgraphs_of(node)["then_branch" if self.value(node.input[0]) else "else_branch"]
        self.add_graph(branch)
        self.values |= {name: self.value(inner.name) for name, inner in zip(node.output, branch.output, strict=True)}

    def add_node(self, name: str, node: onnx.NodeProto) -> None:
        read = list(names_read_by(node))
        outer = [each for each in read if each in node.input or each in self.values or each in self.stored]
        values = {each: self.value(each) for each in outer}
        done, seconds = self.runner.run(node, values, values.keys() & self.stored.keys())
        self.values |= {node.output[position]: value for position, value in done.outputs.items()}
        if node.op_type == "DynamicQuantizeLinear":
            self.unquantized[node.output[0]] = done.inputs[0]
        done.unquantized = self.unquantized.get(node.input[0]) if node.input else None
        self.reads_left.subtract(read)
        for finished in (each for each in (*read, *node.output) if self.reads_left[each] == 0):
            self.values.pop(finished, None)
            self.unquantized.pop(finished, None)

        block = BLOCK_IN_NAME.search(" ".join([node.name, *node.output, *node.input]))
        if node.op_type not in FREE and self.blocks.keeps(int(block[1]) if block else None):
            kind = kind_of(node)
            self.folder.add(name, node.name, kind, partial(cases_of, kind, done), seconds)


def name_of(path: Path) -> str:
    """Hubs call every model onnx/model.onnx, or the like, so then its folder has the name."""
    folder = next((parent.name for parent in path.absolute().parents if parent.name != "onnx"), "")
    return f"{folder}/{path.stem}" if path.stem.startswith("model") else path.stem


def add_nodes(folder: Folder, path: Path, given: list[str], dims: list[str], seed: int, blocks: Blocks) -> None:
    runtime = f"ONNX Runtime {onnxruntime.__version__}"
    folder.model = {"name": name_of(path), "file": path.name, "runtime": runtime}
    folder.about["backend"] = {"name": "onnxruntime", "device": "CPU", "driver": runtime}
    random = np.random.default_rng(seed)
    inputs = model_inputs(load(path).graph, given, dims, random)
    # Beside the cases, since the fused model is as large as they are, and /tmp may be small.
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        walk = Walk(folder, blocks, fused(path, Path(scratch)), Path(scratch), random)
        walk.values |= inputs
        walk.add_graph(walk.model.graph)
