"""The values of an ONNX model's inputs: from the user's files, or seeded at the sizes that `--dim` gives."""

import re

import numpy as np
import onnx
from onnx import helper

from .._program import UsageError
from .case import shape_text
from .model_inputs import files_by_input, read_array

SEEDED_TOKENS = 100  # Fewer than any vocabulary has.


def dimensions_of(value: onnx.ValueInfoProto) -> list[int | str]:
    """A size, a name, or "" for one that has neither."""
    dims = value.type.tensor_type.shape.dim
    return [dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param for dim in dims]


def dtype_of(value: onnx.ValueInfoProto) -> np.dtype:
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def terms_of(name: str) -> list[str]:
    """Exporters write names such as "past_sequence_length + 1"."""
    return [term.strip() for term in name.split("+")]


def parse_sizes(flags: list[str], inputs: list[onnx.ValueInfoProto]) -> dict[str, int]:
    whole = {dim for value in inputs for dim in dimensions_of(value) if isinstance(dim, str)}
    known = {name for dim in whole for name in (dim, *terms_of(dim)) if name and not name.isdigit()}
    sizes: dict[str, int] = {}
    for item in (item for flag in flags for item in flag.split(",")):
        parts = re.fullmatch(r"\s*(.*?)\s*=\s*(\d+)\s*", item)
        if not parts:
            raise UsageError(f"--dim has {item!r}; give a name and a size, such as sequence_length=128")
        if parts[1] not in known:
            raise UsageError(f"the model has no dimension {parts[1]!r} (it has: {', '.join(sorted(known)) or 'none'})")
        if sizes.setdefault(parts[1], int(parts[2])) != int(parts[2]):
            raise UsageError(f"--dim gives {parts[1]} two sizes")
    return sizes


def read_input(value: onnx.ValueInfoProto, file: str, sizes: dict[str, int]) -> np.ndarray:
    """Adds the sizes that the file implies."""
    array, dtype, dims = read_array(file), dtype_of(value), dimensions_of(value)
    fits = array.ndim == len(dims) and all(
        size == (dim if isinstance(dim, int) else sizes.setdefault(dim, size))
        for dim, size in zip(dims, array.shape, strict=True)
        if dim != ""
    )
    convertible = array.dtype.kind in "biuf" and (dtype.kind == "f" or (array.astype(dtype) == array).all())
    if not convertible or (not fits and value.type.tensor_type.HasField("shape")):
        shape = "x".join(str(sizes.get(str(dim), dim) if dim != "" else "any") for dim in dims) or "scalar"
        raise UsageError(
            f"{file} holds {array.dtype} {shape_text(array)}, but the input {value.name!r} is {dtype} {shape}"
        )
    return array.astype(dtype)


def shape_of(value: onnx.ValueInfoProto, sizes: dict[str, int]) -> list[int]:
    shape = []
    for axis, dim in enumerate(dimensions_of(value)):
        terms = [str(sizes.get(str(dim), dim))] if dim in sizes or isinstance(dim, int) else terms_of(dim)
        missing = [term for term in terms if not term.isdigit() and term not in sizes]
        if not missing:
            shape.append(sum(int(term) if term.isdigit() else sizes[term] for term in terms))
        elif axis == 0 and not re.search("seq|len", missing[0]):
            shape.append(1)  # The batch.
        elif dim == "":
            raise UsageError(f"axis {axis} of the input {value.name!r} has no size and no name; give it with --input")
        else:
            raise UsageError(f"the input {value.name!r} has a dynamic size; give it with --dim {missing[0]}=N")
    return shape


def seeded(name: str, dtype: np.dtype, shape: list[int], random: np.random.Generator) -> np.ndarray:
    """Integers are mostly indices, so their names decide what keeps them in range."""
    if "mask" in name:
        return np.ones(shape, dtype)
    if dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, shape), dtype)
    if dtype.kind == "b" or "type" in name:
        return np.zeros(shape, dtype)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype)
    if dtype.itemsize == 1:
        return np.asarray(random.integers(0, 256, shape)).astype(dtype)
    return np.asarray(random.integers(0, SEEDED_TOKENS if "ids" in name else 2, shape), dtype)


def model_inputs(
    graph: onnx.GraphProto, given: list[str], dims: list[str], random: np.random.Generator
) -> dict[str, np.ndarray]:
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored and value.type.HasField("tensor_type")]
    sizes, files = parse_sizes(dims, inputs), files_by_input([value.name for value in inputs], given)
    values = {value.name: read_input(value, files[value.name], sizes) for value in inputs if value.name in files}
    for value in inputs:
        if value.name not in values:
            values[value.name] = seeded(value.name, dtype_of(value), shape_of(value, sizes), random)
    return values
