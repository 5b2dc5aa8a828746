"""Runs a TFLite model in LiteRT's reference kernels, and keeps every tensor."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .folder import Case, Folder, NoMatch, UsageError, need, shape_text
from .tflite_layers import CONVERTERS, Layer, Tensor

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def load(path: Path) -> tuple[Interpreter, Any]:
    content = path.read_bytes()
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise UsageError(f"{path} is no TFLite model: it lacks the mark TFL3")
    try:
        interpreter = Interpreter(
            model_content=content,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"LiteRT cannot load {path}: {one_line(error)}") from error
    return interpreter, schema.ModelT.InitFromPackedBuf(content, 0)


def seeded_input(details: dict[str, Any], random: np.random.Generator) -> np.ndarray:
    dtype, shape = np.dtype(details["dtype"]), tuple(details["shape"])
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    if details["quantization"][0] > 0:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True).astype(dtype)
    # Plain integers are mostly indices, which must stay in range.
    return random.integers(0, 2, shape).astype(dtype)


def read_input(details: dict[str, Any], file: str) -> np.ndarray:
    """Floats for a quantized input are real values."""
    try:
        with open(file, "rb") as stream:
            array = np.lib.format.read_array(stream)
    except ValueError as error:
        raise UsageError(f"{file} is no .npy file of numbers: {one_line(error)}") from error
    wanted = np.empty(details["shape"], details["dtype"])
    scale, offset = details["quantization"]
    if array.dtype.kind == "f" and wanted.dtype.kind in "iu" and scale > 0:
        limits = np.iinfo(wanted.dtype)
        array = np.clip(np.rint(np.nan_to_num(array) / scale) + offset, limits.min, limits.max).astype(wanted.dtype)
    elif array.dtype.kind == wanted.dtype.kind == "f":
        array = array.astype(wanted.dtype)
    if array.dtype != wanted.dtype or array.shape != wanted.shape:
        raise UsageError(
            f"{file} holds {array.dtype} {shape_text(array)}, "
            f"but the input {details['name']!r} is {wanted.dtype} {shape_text(wanted)}"
        )
    return array


def files_by_input(names: list[str], given: list[str]) -> dict[str, str]:
    """A file without a name goes to the first input that has none yet."""
    files: dict[str, str] = {}
    unnamed = []
    for text in given:
        name, _, file = text.partition("=")
        if name in files:
            raise UsageError(f"the input {name!r} is given twice")
        if file and name in names:
            files[name] = file
        elif file and not Path(text).exists():
            raise UsageError(f"the model has no input {name!r} (it has: {', '.join(map(repr, names))})")
        else:
            unnamed.append(text)
    free = [name for name in names if name not in files]
    if len(unnamed) > len(free):
        raise UsageError(f"{len(given)} inputs are given, but the model has {len(names)}")
    return files | dict(zip(free, unnamed, strict=False))


def run(interpreter: Interpreter, given: list[str], seed: int) -> None:
    inputs = interpreter.get_input_details()
    files = files_by_input([details["name"] for details in inputs], given)
    random = np.random.default_rng(seed)
    try:
        for details in inputs:
            file = files.get(details["name"])
            interpreter.set_tensor(
                details["index"], read_input(details, file) if file else seeded_input(details, random)
            )
        interpreter.invoke()
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"LiteRT cannot run the model: {one_line(error)}") from error


def tensor_at(interpreter: Interpreter, graph: Any, index: int) -> Tensor:  # noqa: ANN401
    stored = graph.tensors[index]
    need(stored.sparsity is None, "a sparse tensor")
    need(stored.type != schema.TensorType.INT4, "int4 tensor")
    try:
        array = interpreter.get_tensor(index)
    except ValueError as error:
        raise NoMatch("a tensor that LiteRT does not give") from error
    quantization = stored.quantization
    if quantization is None or quantization.scale is None or array.dtype.kind == "f":
        return Tensor(array, np.empty(0, np.float32), np.empty(0, np.int32), 0)
    scales = np.asarray(quantization.scale, np.float32)
    offsets = np.resize(0 if quantization.zeroPoint is None else quantization.zeroPoint, len(scales))
    return Tensor(array, scales, offsets.astype(np.int32), quantization.quantizedDimension)


def case_of(interpreter: Interpreter, graph: Any, operator: Any, kind: str) -> Case:  # noqa: ANN401
    need(kind in CONVERTERS, "no such operator")
    inputs = [tensor_at(interpreter, graph, index) for index in operator.inputs if index >= 0]
    return CONVERTERS[kind](Layer(inputs, tensor_at(interpreter, graph, operator.outputs[0]), operator.builtinOptions))


def add_layers(folder: Folder, path: Path, given: list[str], seed: int) -> None:
    interpreter, model = load(path)
    run(interpreter, given, seed)
    graph = model.subgraphs[0]
    for number, operator in enumerate(graph.operators or []):
        code = model.operatorCodes[operator.opcodeIndex]
        kind = OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        if code.customCode:
            kind += f" {code.customCode.decode(errors='replace')!r}"
        has_output = operator.outputs is not None and len(operator.outputs) > 0
        output_name = graph.tensors[operator.outputs[0]].name if has_output else None
        folder.add(
            f"{number:03}_{kind.split()[0].lower()}",
            (output_name or b"").decode(errors="replace"),
            kind,
            partial(case_of, interpreter, graph, operator, kind),
        )
