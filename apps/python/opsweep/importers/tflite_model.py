"""Walks through a TFLite model, and keeps every layer with its tensors."""

import struct
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .._program import UsageError
from .case import Case, NoMatch, need, one_line, shape_text
from .folder import Folder
from .model_inputs import files_by_input, read_array
from .tflite_layers import CONVERTERS, Layer, Tensor
from .tflite_run import indices_of, run_layer

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


def load(path: Path) -> Any:
    content = path.read_bytes()
    try:
        model = schema.ModelT.InitFromPackedBuf(content, 0)
        for buffer in model.buffers:
            if buffer.offset > 1:  # A large model has its weights behind the structure.
                buffer.data, buffer.offset = np.frombuffer(content, np.uint8, buffer.size, buffer.offset), 0
        for tensor in model.subgraphs[0].tensors:
            # Old converters gave a bias the axis of its weights, which LiteRT now refuses.
            if tensor.quantization and len(indices_of(tensor.shape)) == 1:
                tensor.quantization.quantizedDimension = 0
    except (struct.error, ValueError, TypeError, IndexError) as error:
        raise UsageError(f"LiteRT cannot load {path}, which is cut short or damaged: {one_line(error)}") from error
    return model


def name_of(stored: Any) -> str:
    return (stored.name or b"").decode(errors="replace")


def blank(stored: Any) -> np.ndarray:
    kind = TYPE_NAMES.get(stored.type, "unknown")
    need(kind in np.sctypeDict and kind != "bfloat16", f"{kind} tensor")
    return np.zeros(indices_of(stored.shape), kind)


def described(stored: Any, array: np.ndarray) -> Tensor:
    quantization = stored.quantization
    if quantization is None or quantization.scale is None or array.dtype.kind == "f":
        return Tensor(array, np.empty(0, np.float32), np.empty(0, np.int32), 0)
    scales = np.asarray(quantization.scale, np.float32)
    offsets = np.resize(0 if quantization.zeroPoint is None else quantization.zeroPoint, len(scales))
    return Tensor(array, scales, offsets.astype(np.int32), quantization.quantizedDimension)


def seeded(stored: Any, random: np.random.Generator) -> np.ndarray:
    like = blank(stored)
    if like.dtype.kind == "f":
        return random.uniform(-1, 1, like.shape).astype(like.dtype)
    if (described(stored, like).scales > 0).any():
        limits = np.iinfo(like.dtype)
        return random.integers(limits.min, limits.max, like.shape, endpoint=True).astype(like.dtype)
    # Plain integers are mostly indices, which must stay in range.
    return random.integers(0, 2, like.shape).astype(like.dtype)


def read_input(stored: Any, file: str) -> np.ndarray:
    """Floats for a quantized input are real values."""
    array, like = read_array(file), described(stored, blank(stored))
    wanted = like.array
    if array.dtype.kind == "f" and len(like.scales) == 1 and like.scales[0] > 0:
        codes, limits = np.rint(np.nan_to_num(array) / float(like.scales[0])), np.iinfo(wanted.dtype)
        array = np.clip(codes + int(like.offsets[0]), limits.min, limits.max).astype(wanted.dtype)
    elif array.dtype.kind == wanted.dtype.kind == "f":
        array = array.astype(wanted.dtype)
    if array.dtype != wanted.dtype or array.shape != wanted.shape:
        raise UsageError(
            f"{file} holds {array.dtype} {shape_text(array)}, "
            f"but the input {name_of(stored)!r} is {wanted.dtype} {shape_text(wanted)}"
        )
    return array


class Walk:
    def __init__(self, model: Any, given: list[str], seed: int) -> None:
        self.model, self.tensors = model, model.subgraphs[0].tensors
        self.random = np.random.default_rng(seed)
        self.values: dict[int, np.ndarray] = {}
        inputs = {index: name_of(self.tensors[index]) for index in indices_of(model.subgraphs[0].inputs)}
        files = files_by_input(list(inputs.values()), given)
        for index, name in inputs.items():
            if name in files:
                self.values[index] = read_input(self.tensors[index], files[name])

    def is_stored(self, index: int) -> bool:
        data = self.model.buffers[self.tensors[index].buffer].data
        return data is not None and len(data) > 0

    def value(self, index: int) -> np.ndarray:
        """An input of the model is seeded, and so is the output of a layer that could not run."""
        stored = self.tensors[index]
        if self.is_stored(index):
            need(stored.sparsity is None, "a sparse tensor")
            like = blank(stored)
            return np.frombuffer(self.model.buffers[stored.buffer].data, like.dtype).reshape(like.shape)
        if index not in self.values:
            self.values[index] = seeded(stored, self.random)
        return self.values[index]

    def run(self, operator: Any) -> float:
        fed = [i for i in indices_of(operator.inputs) if i >= 0 and not self.is_stored(i)]
        inputs = {index: self.value(index) for index in fed if not self.tensors[index].isVariable}
        outputs, seconds = run_layer(self.model, operator, inputs)
        self.values |= zip(indices_of(operator.outputs), outputs, strict=True)
        return seconds

    def case_of(self, operator: Any, kind: str) -> Case:
        need(kind in CONVERTERS, "no such operator")
        indices = [*(index for index in operator.inputs if index >= 0), operator.outputs[0]]
        *inputs, output = (described(self.tensors[index], self.value(index)) for index in indices)
        return CONVERTERS[kind](Layer(inputs, output, operator.builtinOptions))


def add_layers(folder: Folder, path: Path, given: list[str], seed: int) -> None:
    model = load(path)
    folder.model = {"name": path.stem, "file": path.name, "runtime": f"LiteRT {version('ai-edge-litert')}"}
    try:
        walk = Walk(model, given, seed)
    except NoMatch as reason:
        raise UsageError(f"--input cannot fill a {reason}") from reason
    for number, operator in enumerate(model.subgraphs[0].operators or []):
        code = model.operatorCodes[operator.opcodeIndex]
        kind = OPERATOR_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN")
        name = f"{number:03}_{kind.lower()}"
        if code.customCode:
            kind += f" {code.customCode.decode(errors='replace')!r}"
        try:
            seconds = walk.run(operator)
        except NoMatch as reason:
            folder.add_unrun(name, kind, str(reason))
            continue
        note = "".join(name_of(walk.tensors[index]) for index in indices_of(operator.outputs)[:1])
        folder.add(name, note, kind, partial(walk.case_of, operator, kind), seconds)
