"""The cases that each kind of ggml node becomes, with the arithmetic of ggml's CPU kernels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .case import FLOATS, TYPE_NAMES, Case, joined, need, need_type, shape_text
from .llama import PLAIN_TYPES, Node, Tensor

# ggml converts the activations to suit the weights.
OPERANDS_BY_WEIGHTS = {
    "f32": None,
    "f16": "operands=f16",
    "bf16": "operands=bf16",
    **dict.fromkeys(("q8_0", "q4_0", "q5_0", "mxfp4"), "operands=int8:32"),
    **dict.fromkeys(("q4_k", "q5_k", "q6_k"), "operands=int8:256"),
}
# gelu_tanh comes from a table with an f16 index and f16 entries.
ARITHMETIC_BY_FUNCTION = {"gelu_tanh": "functions=1e-3:2e-4"}
ROPE_INTERLEAVED, ROPE_HALVES, ROPE_VISION = 0, 2, 24


def trimmed(array: np.ndarray, rank: int = 2) -> np.ndarray:
    """Without the leading ones that pad every ggml shape to four dimensions."""
    while array.ndim > rank and len(array) == 1:
        array = array[0]
    return array


def plain(tensor: Tensor) -> np.ndarray:
    need(tensor.type in PLAIN_TYPES, f"{tensor.type} tensor")
    return tensor.array


def simple(node: Node, op: str, **params: object) -> Case:
    return Case(op, params, {"input": trimmed(plain(node.sources[0]))}, trimmed(plain(node.output)))


def activation(node: Node, fn: str, **params: object) -> Case:
    case = simple(node, "activation", fn=fn, **params)
    case.arithmetic = ARITHMETIC_BY_FUNCTION.get(fn)
    return case


def clamp(node: Node) -> Case:
    largest = np.finfo(np.float32).max
    low, high = np.clip(node.floats[:2], -largest, largest).tolist()
    return activation(node, "lu_bounded_relu", a=high, b=low)


def binary(node: Node, fn: str) -> Case:
    case, other = simple(node, "binary", fn=fn), plain(node.sources[1])
    repeats = [
        1 if size == 1 else full // size for size, full in zip(other.shape, node.output.array.shape, strict=True)
    ]
    case.inputs["other"] = trimmed(np.tile(other, repeats), 1)
    return case


def reduce(node: Node, fn: str) -> Case:
    return simple(node, "reduce", fn=fn, axes="-1", keep_dims=True)


def norm(node: Node, op: str) -> Case:
    return simple(node, op, epsilon=float(node.floats[0]))


def softmax(node: Node) -> Case:
    scale, alibi = node.floats[:2]
    need(not alibi and 2 not in node.sources, "ALiBi or sinks")
    if 1 not in node.sources:
        return simple(node, "softmax", beta=float(scale))
    case, logits = simple(node, "softmax"), node.sources[0].array
    case.inputs["input"] = trimmed(logits * scale + node.sources[1].array[:, :, : logits.shape[2]])
    return case


def glu(node: Node, fn: str) -> Case:
    halves = [source.array for source in node.sources.values()]
    if len(halves) == 1:
        swapped = node.integers[1]
        halves = np.split(halves[0], 2, -1)[:: -1 if swapped else 1]
    inputs = {"input": trimmed(halves[1]), "gate": trimmed(halves[0])}
    return Case("glu", {"fn": fn}, inputs, trimmed(node.output.array), ARITHMETIC_BY_FUNCTION.get(fn))


def product(kind: str, weights: np.ndarray, rows: np.ndarray, output: np.ndarray) -> Case:
    need(kind in OPERANDS_BY_WEIGHTS, f"{kind} weights")
    params: dict[str, object] = {"transpose_weights": True, "weights_dtype": kind}
    return Case("matmul", params, {"input": rows, "weights": weights}, output, OPERANDS_BY_WEIGHTS[kind])


def mul_mat(node: Node) -> Case:
    weights, rows, output = trimmed(node.sources[0].array), plain(node.sources[1]), node.output.array
    # Neighbouring batches that share their weights become more rows of one matrix.
    need(weights.ndim == 2 or len(rows) == len(node.sources[0].array), "batches that broadcast")
    rows, output = (array.reshape(*weights.shape[:-2], -1, array.shape[-1]) for array in (rows, output))
    return product(node.sources[0].type, weights, rows, output)


def mul_mat_id(node: Node) -> list[Case]:
    """A product for each expert, with the tokens that chose it."""
    experts, choices, output = node.sources[0], node.sources[2].array[0, 0], node.output.array[0]
    rows = np.broadcast_to(node.sources[1].array[0], (*choices.shape, node.sources[1].array.shape[-1]))
    return [
        product(experts.type, experts.array[0, expert], rows[choices == expert], output[choices == expert])
        for expert in np.unique(choices)
    ]


def get_rows(node: Node) -> Case:
    table, indices = node.sources[0], node.sources[1].array[0]
    need(table.type in (*OPERANDS_BY_WEIGHTS, "i32"), f"{table.type} table")
    # Each batch has a table of its own. They are laid end to end.
    starts = np.arange(indices[..., 0].size, dtype=np.int32).reshape(*indices.shape[:-1], 1) * table.array.shape[2]
    inputs = {"input": table.array.reshape(-1, table.array.shape[-1]), "indices": trimmed(indices + starts, 1)}
    output = trimmed(node.output.array)
    if table.type in PLAIN_TYPES:
        return Case("gather", {}, inputs, output.astype(table.array.dtype))
    return Case("gather", {"dtype": table.type}, inputs, output)


def copy_case(source: np.ndarray, output: np.ndarray) -> Case:
    if source.dtype != output.dtype:
        need_type(output, FLOATS, "output")
        params: dict[str, object] = {"out_dtype": TYPE_NAMES[output.dtype.name]}
        return Case("cast", params, {"input": trimmed(source)}, trimmed(output.reshape(source.shape)))
    source = source.squeeze()
    in_memory = np.argsort([-stride for stride in source.strides])
    if (np.diff(in_memory) > 0).all():
        return Case("reshape", {"out_shape": shape_text(trimmed(output))}, {"input": source}, trimmed(output))
    axes = joined(*np.argsort(in_memory))
    return Case("transpose", {"axes": axes}, {"input": source.transpose(in_memory)}, output.reshape(source.shape))


def copy(node: Node) -> Case:
    return copy_case(plain(node.sources[0]), plain(node.output))


def set_rows(node: Node) -> Case:
    """A write into the cache. The case has the conversion, without the scatter."""
    places = node.sources[1].array[0, ..., None]
    return copy_case(plain(node.sources[0]), np.take_along_axis(plain(node.output), places, 2))


def rope(node: Node) -> Case:
    rotated, mode = map(int, node.integers[1:3])
    base, frequency_scale, extrapolation, magnitude = node.floats[5:9]
    need(mode != ROPE_VISION and not node.integers[15], "pairs in another layout")
    x, y = (tensor.array.swapaxes(1, 2) for tensor in (node.sources[0], node.output))
    case = Case("rope", {"rotary_dim": rotated, "interleaved": mode == ROPE_INTERLEAVED}, {"input": x}, y)
    scaled = 2 in node.sources or (frequency_scale, extrapolation, magnitude) != (1, 0, 1)
    if mode in (ROPE_INTERLEAVED, ROPE_HALVES) and not scaled:
        case.params["base"] = float(base)
        positions = node.sources[1].array.reshape(-1)
    else:
        # Each model scales its angles in its own way. Turning the pair (1, 0) gives their cosine and sine.
        pairs = np.arange(rotated)
        first, second = pairs.reshape(-1, 2).T if mode == ROPE_INTERLEAVED else pairs.reshape(2, -1)
        units = np.zeros(node.output.array.shape)
        units[..., first] = 1
        turned = node.run_again(units)[0, :, 0].astype(np.float32)
        case.inputs |= {"cos": turned[:, first], "sin": turned[:, second]}
        positions = np.arange(len(turned), dtype=np.int32)
    case.inputs["positions"] = np.tile(positions, (len(x), 1))
    return case


def flash_attention(node: Node) -> Case:
    scale, alibi, softcap = map(float, node.floats[:3])
    need(not alibi and 4 not in node.sources, "ALiBi or sinks")
    queries, keys, values = (plain(node.sources[slot]) for slot in range(3))
    case = Case("attention", {"scale": scale, "softcap": softcap or None}, {}, node.output.array.swapaxes(1, 2))
    count = keys.shape[2]
    if 3 in node.sources:
        mask = node.sources[3].array[:, :, : queries.shape[2]].astype(queries.dtype)
        # llama.cpp pads its cache, and ggml skips the keys that are hidden.
        count = np.flatnonzero((mask > -np.inf).any((0, 1, 2)))[-1] + 1
        mask = mask[..., :count]
        if (mask == np.where(np.tri(mask.shape[2], count, count - mask.shape[2]), 0, -np.inf)).all():
            case.params["causal"] = "last"
        elif mask.any():
            case.inputs["mask"] = mask
    case.inputs |= {"input": queries, "keys": keys[:, :, :count], "values": values[:, :, :count]}
    case.arithmetic = {"f16": "operands=f16,sums=f16", "bf16": "operands=bf16"}.get(node.sources[1].type)
    return case


FUNCTIONS = {
    **{name: name.lower() for name in ("ABS", "TANH", "ELU", "RELU", "EXP", "SQRT")},
    "SQR": "square",
    "SIGMOID": "logistic",
    "GELU": "gelu_tanh",
    "GELU_ERF": "gelu",
    "SILU": "swish",
    "HARDSWISH": "hard_swish",
}
GATES = {"SWIGLU": "swish", "GEGLU": "gelu_tanh", "GEGLU_ERF": "gelu", "REGLU": "relu"}
CONVERTERS: dict[str, Callable[[Node], Case | list[Case]]] = {
    **{name: partial(activation, fn=fn) for name, fn in FUNCTIONS.items()},
    **{name: partial(glu, fn=fn) for name, fn in GATES.items()},
    **{name: partial(binary, fn=name.lower()) for name in ("ADD", "SUB", "MUL", "DIV")},
    **dict.fromkeys(("CPY", "CONT", "DUP"), copy),
    "SCALE": lambda node: activation(node, "linear", a=float(node.floats[0]), b=float(node.floats[1])),
    "CLAMP": clamp,
    "SUM_ROWS": partial(reduce, fn="sum"),
    "MEAN": partial(reduce, fn="mean"),
    "RMS_NORM": partial(norm, op="rms_norm"),
    "NORM": partial(norm, op="layer_norm"),
    "SOFT_MAX": softmax,
    "MUL_MAT": mul_mat,
    "MUL_MAT_ID": mul_mat_id,
    "GET_ROWS": get_rows,
    "SET_ROWS": set_rows,
    "ROPE": rope,
    "FLASH_ATTN_EXT": flash_attention,
}


def cases_of(node: Node) -> Case | list[Case]:
    need(node.op in CONVERTERS, "no such operator")
    return CONVERTERS[node.op](node)
