"""The case that each kind of ONNX node becomes. ONNX's images are NCHW, so they are transposed."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from . import onnx_transformer_nodes
from .case import (
    ALL_TYPES,
    BYTES,
    FLOATS,
    SMALL_FLOATS,
    TYPE_NAMES,
    Case,
    joined,
    need,
    need_type,
    same_padding,
    shape_text,
)
from .onnx_node import CODES, Node


def softmax(node: Node, op: str) -> Case:
    old = node.opset < 13
    return node.case(op, FLOATS, axis=node.get("axis", 1 if old else -1), flatten=old)


def activation(node: Node, fn: str, a: float | None = None) -> Case:
    if node.get("approximate") == b"tanh":
        fn = "gelu_tanh"
    return node.case("activation", FLOATS, fn=fn, a=node.get("alpha", a))


def clip(node: Node) -> Case:
    largest = float(np.finfo(np.float32).max)
    low, high = node.operand(1, "min", -largest), node.operand(2, "max", largest)
    need(low <= high, "min above max")
    return node.case("activation", fn="lu_bounded_relu", a=high, b=low)


def power(node: Node) -> Case:
    need(node.inputs[1].size == 1 and node.inputs[1].item() == 2, "an exponent other than 2")
    need(node.inputs[0].shape == node.output.shape, "a base that broadcasts")
    return activation(node, "square")


def reduce(node: Node, fn: str) -> Case:
    axes = node.operand(1, "axes")
    need(axes or (node.inputs[0].ndim and not node.get("noop_with_empty_axes")), "no axis")
    axes = joined(*(axes or range(node.inputs[0].ndim)))
    return node.case("reduce", FLOATS, fn=fn, axes=axes, keep_dims=bool(node.get("keepdims", 1)))


def arg_extreme(node: Node, fn: str) -> Case:
    need(not node.get("select_last_index"), "the last index wins a tie")
    case = node.case("reduce", fn=fn, axes=joined(node.get("axis", 0)), keep_dims=bool(node.get("keepdims", 1)))
    case.output = case.output.astype(np.int32)
    return case


def global_pool(node: Node, fn: str) -> Case:
    return node.case("reduce", FLOATS, fn=fn, axes=joined(*range(2, node.inputs[0].ndim)), keep_dims=True)


def reshape(node: Node) -> Case:
    return node.case("reshape", ALL_TYPES, out_shape=shape_text(node.output))


def transpose(node: Node) -> Case:
    axes = node.get("perm")
    return node.case("transpose", ALL_TYPES, axes=joined(*axes) if axes else None)


def gather(node: Node) -> Case:
    case = node.case("gather", (*FLOATS, "int32"), axis=node.get("axis"))
    case.inputs["indices"] = node.inputs[1].astype(np.int32)
    return case


def cast(node: Node) -> Case:
    need_type(node.output, TYPE_NAMES, "output")
    saturate = bool(node.get("saturate", 1)) if node.output.dtype.name in SMALL_FLOATS else None
    case = node.case("cast", tuple(TYPE_NAMES), out_dtype=TYPE_NAMES[node.output.dtype.name], saturate=saturate)
    case.params["dtype"] = TYPE_NAMES[node.inputs[0].dtype.name]
    return case


def conversion(node: Node, op: str) -> Case:
    """quantize or dequantize."""
    need(not node.get("block_size"), "a quantization for each block")
    need_type(node.output, CODES if op == "quantize" else FLOATS, "output")
    case = node.case(op, FLOATS if op == "quantize" else CODES, out_dtype=node.output.dtype.name, qinfo=None)
    offsets = node.inputs.get(2, np.zeros(1))
    need(offsets.dtype != np.int16 or not offsets.any(), "int16 codes with an offset")
    scales = node.inputs[1].astype(np.float32)
    if scales.size == 1:
        case.params["out_qinfo" if op == "quantize" else "qinfo"] = node.qinfo(1, 2)
    else:
        case.params["axis"] = node.get("axis", 1)
        case.inputs |= {"scales": scales, "offsets": node.inputs.get(2, np.zeros(scales.shape)).astype(np.int32)}
    return case


def roi_align(node: Node) -> Case:
    need(node.get("mode", b"avg") == b"avg", "the maximum of the samples")
    mode = node.get("coordinate_transformation_mode", b"half_pixel" if node.opset >= 16 else b"output_half_pixel")
    case = node.case(
        "roi_align",
        FLOATS,
        pooled=joined(*node.output.shape[2:]),
        spatial_scale=node.get("spatial_scale"),
        sampling_ratio=node.get("sampling_ratio"),
        aligned=mode == b"half_pixel",
    )
    case.inputs["rois"] = np.column_stack([node.inputs[2], node.inputs[1]]).astype(node.inputs[1].dtype)
    return case


def binary(node: Node, fn: str) -> Case:
    need(len(node.inputs) == 2, "not two operands")
    need("axis" not in node.attributes, "broadcasting along an axis")
    case = node.case("binary", FLOATS if fn == "div" else (*FLOATS, *BYTES), fn=fn)
    case.inputs["other"] = node.inputs[1]
    if node.output.dtype.name in BYTES:
        exact = {"add": np.add, "sub": np.subtract, "mul": np.multiply}[fn](*node.inputs.values(), dtype=np.int32)
        need((exact == exact.astype(node.output.dtype)).all(), "integers that wrap")
    return case


def float_product(node: Node, op: str) -> Case:
    case = node.case(op, FLOATS)
    case.inputs["weights"] = node.inputs[1]
    if 2 in node.inputs:
        case.inputs["bias"] = node.inputs[2]
    return case


def quantized_product(node: Node, op: str) -> Case:
    need_type(node.output, [node.inputs[0].dtype.name], "output")
    per_channel = node.inputs[4].size > 1
    weights_qinfo = node.qinfo(None if per_channel else 4, 5)
    case = node.case(op, BYTES, qinfo=node.qinfo(1, 2), weights_qinfo=weights_qinfo, out_qinfo=node.qinfo(6, 7))
    case.inputs["weights"] = node.inputs[3]
    if per_channel:
        case.inputs["weight_scales"] = node.inputs[4].astype(np.float32)
    if 8 in node.inputs:
        case.inputs["bias"] = node.inputs[8]
    return case


def exact_product(node: Node, op: str) -> Case:
    need(op == "matmul", "an int32 output")
    case = node.case(op, BYTES, qinfo=node.qinfo(None, 2), weights_qinfo=node.qinfo(None, 3), out_dtype="s32")
    case.inputs["weights"] = node.inputs[1]
    return case


def matmul(node: Node, product: Callable[[Node, str], Case]) -> Case:
    case = product(node, "matmul")
    left, right = case.inputs["input"], case.inputs["weights"]
    need(min(left.ndim, right.ndim) >= 2, "a vector operand")
    need(right.ndim == 2 or left.shape[:-2] == right.shape[:-2], "batches that broadcast")
    return case


def gemm(node: Node) -> Case:
    need(node.get("alpha", 1) == 1 and node.get("beta", 1) == 1, "alpha or beta")
    need(not node.get("transA"), "a transposed first operand")
    case = matmul(node, float_product)
    case.params["transpose_weights"] = bool(node.get("transB"))
    if "bias" in case.inputs:
        bias = case.inputs["bias"]
        need(math.prod(bias.shape[:-1]) == 1, "a bias for each row")
        case.inputs["bias"] = np.resize(bias, node.output.shape[-1])
    return case


def to_nhwc(array: np.ndarray) -> np.ndarray:
    """A line becomes an image of one row."""
    return np.moveaxis(array[:, :, None] if array.ndim == 3 else array, 1, -1)


def place_windows(node: Node, case: Case, taps: list[int]) -> tuple[list[int], list[int]]:
    """Makes the case NHWC, and sets its stride and padding. Gives the taps and the dilation of both sides."""
    rank = len(taps)
    need(rank <= 2, f"{rank} spatial dimensions")
    case.inputs["input"], case.output = to_nhwc(case.inputs["input"]), to_nhwc(case.output)

    def both_sides(values: list[int], default: int) -> list[int]:
        return [default] * (2 - len(values)) + values

    taps, stride, dilation = (both_sides(v, 1) for v in (taps, node.get("strides", []), node.get("dilations", [])))
    pads, auto_pad = node.get("pads", []), node.get("auto_pad", b"")
    padding: list[int] = []
    for side in range(2):
        size, windows = case.inputs["input"].shape[side + 1], case.output.shape[side + 1]
        before, after = both_sides(pads[:rank], 0)[side], both_sides(pads[rank:], 0)[side]
        if auto_pad.startswith(b"SAME"):
            before, after = sorted(
                same_padding(size, taps[side], stride[side], dilation[side]), reverse=auto_pad == b"SAME_LOWER"
            )
        if node.get("ceil_mode"):
            after = max(after, (windows - 1) * stride[side] + taps[side] - size - before)
        padding += [before, after]
    if node.get("count_include_pad"):
        need(not node.get("ceil_mode"), "padding that is counted only in part")
        case.params["count_padding"] = True
    case.params |= {"stride": joined(*stride), "padding": joined(*padding)}
    return taps, dilation


def convolution(node: Node, product: Callable[[Node, str], Case]) -> Case:
    case = product(node, "conv2d")
    _, dilation = place_windows(node, case, list(case.inputs["weights"].shape[2:]))
    case.inputs["weights"] = to_nhwc(case.inputs["weights"])
    case.params |= {"dilation": joined(*dilation), "groups": node.get("group")}
    return case


def pool(node: Node, fn: str) -> Case:
    case = node.case("pool2d", fn=fn)
    taps, dilation = place_windows(node, case, node.get("kernel_shape"))
    need(dilation == [1, 1], "dilation")
    case.params["window"] = joined(*taps)
    return case


CONVERTERS: dict[str, Callable[[Node], Case]] = {
    "Softmax": partial(softmax, op="softmax"),
    "LogSoftmax": partial(softmax, op="log_softmax"),
    **{
        name: partial(activation, fn=name.lower())
        for name in ("Relu", "Elu", "Gelu", "Tanh", "Abs", "Sqrt", "Identity", "Erf", "Exp")
    },
    "LeakyRelu": partial(activation, fn="leaky_relu"),
    "HardSwish": partial(activation, fn="hard_swish"),
    "Sigmoid": partial(activation, fn="logistic"),
    "Softplus": partial(activation, fn="soft_relu"),
    "Neg": partial(activation, fn="linear", a=-1),
    "Clip": clip,
    "Pow": power,
    **{f"Reduce{name}": partial(reduce, fn=name.lower()) for name in ("Sum", "Mean", "Prod", "Min", "Max")},
    "ReduceSumSquare": partial(reduce, fn="sum_square"),
    **{name: partial(arg_extreme, fn=name.lower()) for name in ("ArgMin", "ArgMax")},
    "GlobalAveragePool": partial(global_pool, fn="mean"),
    "GlobalMaxPool": partial(global_pool, fn="max"),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), reshape),
    "QuantizeLinear": partial(conversion, op="quantize"),
    "DequantizeLinear": partial(conversion, op="dequantize"),
    "RoiAlign": roi_align,
    **{name: partial(binary, fn=name.lower()) for name in ("Add", "Sub", "Mul", "Div")},
    "Sum": partial(binary, fn="add"),
    "MatMul": partial(matmul, product=float_product),
    "MatMulInteger": partial(matmul, product=exact_product),
    "QLinearMatMul": partial(matmul, product=quantized_product),
    "Gemm": gemm,
    "Conv": partial(convolution, product=float_product),
    "ConvInteger": partial(convolution, product=exact_product),
    "QLinearConv": partial(convolution, product=quantized_product),
    "MaxPool": partial(pool, fn="max"),
    "AveragePool": partial(pool, fn="average"),
    "Transpose": transpose,
    "Gather": gather,
    "Cast": cast,
    **onnx_transformer_nodes.CONVERTERS,
}
