"""The cases that ONNX Runtime's own quantized nodes become."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .case import BYTES, FLOATS, Case, joined, need
from .onnx_node import Node
from .onnx_nodes import CONVERTERS as STANDARD
from .onnx_nodes import matmul, quantized_product


def reordered(node: Node, *positions: int) -> Node:
    """With its inputs where a standard node has them."""
    return replace(node, inputs={new: node.inputs[old] for new, old in enumerate(positions) if old in node.inputs})


def n_bits_product(node: Node) -> Case:
    need(node.get("bits", 4) == 4, f"{node.get('bits')}-bit weights")
    need(4 not in node.inputs, "groups in another order")
    columns, group = node.get("N"), node.get("block_size")
    case = node.case("matmul", FLOATS, weights_dtype="uint4", group=group, transpose_weights=True)
    scales = node.inputs[2].reshape(columns, -1).astype(np.float32)
    case.inputs |= {"weights": node.inputs[1].reshape(columns, -1), "weight_scales": scales}
    if 3 in node.inputs:
        need(node.inputs[3].dtype == np.uint8, "offsets that are floats")
        pairs = node.inputs[3].reshape(columns, -1)
        offsets = np.stack([pairs & 15, pairs >> 4], -1).reshape(columns, -1)
        case.inputs["weight_offsets"] = offsets[:, : scales.shape[1]].astype(np.int32)
    if 5 in node.inputs:
        case.inputs["bias"] = node.inputs[5]
    case.arithmetic = f"operands=int8:{group}" if node.get("accuracy_level") == 4 else None
    return case


def dynamic_product(node: Node) -> Case:
    """The inputs are floats, weights, their scales, their offsets and a bias."""
    weights, offsets = node.inputs[1], np.unique(node.inputs.get(3, 0))
    need(weights.ndim == 2, "weights for each batch")
    need(len(offsets) == 1, "an offset for each channel")
    shift = 128 if weights.dtype == np.uint8 else 0
    case = node.case("matmul", FLOATS, weights_qinfo=joined(1, int(offsets[0]) - shift))
    case.inputs["weights"] = (weights.astype(np.int16) - shift).astype(np.int8)
    case.inputs["weight_scales"] = np.resize(node.inputs[2], weights.shape[1]).astype(np.float32)
    if 4 in node.inputs:
        case.inputs["bias"] = node.inputs[4]
    case.arithmetic = "operands=int8:row"
    return case


def product_to_float(node: Node) -> Case:
    """Several products share one quantizing node. Each becomes a case that starts from its floats."""
    need(node.unquantized is not None, "codes that are not quantized at run time")
    moved = reordered(node, 0, 1, 3, 5, 6)
    return dynamic_product(replace(moved, inputs=moved.inputs | {0: np.asarray(node.unquantized)}))


def dynamic_quantize(node: Node) -> Case:
    return STANDARD["QuantizeLinear"](replace(node, inputs=node.outputs | {0: node.inputs[0]}))


def gemm(node: Node) -> Case:
    need(node.get("alpha", 1) == 1 and not node.get("transA"), "alpha, or a transposed first operand")
    case = matmul(reordered(node, 0, 1, 2, 3, 4, 5, 7, 8, 6), quantized_product)
    case.params["transpose_weights"] = bool(node.get("transB"))
    return case


def binary(node: Node, fn: str) -> Case:
    qinfos = {"qinfo": node.qinfo(1, 2), "other_qinfo": node.qinfo(4, 5), "out_qinfo": node.qinfo(6, 7)}
    case = node.case("binary", BYTES, fn=fn, **qinfos)
    case.inputs["other"] = node.inputs[3]
    return case


def on_codes(node: Node, op: str, **params: object) -> Case:
    return node.case(op, BYTES, qinfo=node.qinfo(1, 2), out_qinfo=node.qinfo(3, 4), **params)


def global_mean(node: Node) -> Case:
    first = 1 if node.get("channels_last") else 2
    axes = joined(*range(first, first + node.output.ndim - 2))
    return on_codes(node, "reduce", fn="mean", axes=axes, keep_dims=True)


def average_pool(node: Node) -> Case:
    need(not node.get("channels_last"), "channels last")
    case = STANDARD["AveragePool"](node)
    case.params |= {"qinfo": node.qinfo(1, 2), "out_qinfo": node.qinfo(3, 4)}
    return case


CONVERTERS: dict[str, Callable[[Node], Case]] = {
    "DynamicQuantizeLinear": dynamic_quantize,
    "com.microsoft.QuantizeLinear": STANDARD["QuantizeLinear"],
    "com.microsoft.DequantizeLinear": STANDARD["DequantizeLinear"],
    "com.microsoft.MatMulNBits": n_bits_product,
    "com.microsoft.DynamicQuantizeMatMul": dynamic_product,
    "com.microsoft.MatMulIntegerToFloat": product_to_float,
    "com.microsoft.QGemm": gemm,
    "com.microsoft.QLinearAdd": partial(binary, fn="add"),
    "com.microsoft.QLinearMul": partial(binary, fn="mul"),
    "com.microsoft.QLinearGlobalAveragePool": global_mean,
    "com.microsoft.QLinearAveragePool": average_pool,
    "com.microsoft.QLinearSigmoid": partial(on_codes, op="activation", fn="logistic"),
    "com.microsoft.QLinearLeakyRelu": lambda node: on_codes(node, "activation", fn="leaky_relu", a=node.get("alpha")),
    "com.microsoft.QLinearSoftmax": lambda node: on_codes(
        node, "softmax", axis=node.get("axis", -1), flatten=node.get("opset") < 13
    ),
}
