"""The cases of any node that ONNX Runtime has run. A fused node becomes one for each of its steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from . import onnx_attention_nodes, onnx_quantized_nodes
from .case import FLOATS, Case, joined, need
from .onnx_node import Node
from .onnx_nodes import CONVERTERS as STANDARD

# ONNX Runtime computes these from rational functions, whose error is absolute.
APPROXIMATED = ("logistic", "tanh", "erf", "gelu", "gelu_tanh", "swish", "elu", "soft_relu")


def summed(node: Node, *terms: np.ndarray | None) -> tuple[list[Case], np.ndarray]:
    total, *others = (term for term in terms if term is not None)
    cases = []
    for term in others:
        step = node.part("Add", total, term)
        cases.append(STANDARD["Add"](step))
        total = step.output
    return cases, total


def norm_of(node: Node, kind: str, *inputs: np.ndarray | None) -> Case:
    given = {position: array for position, array in enumerate(inputs) if array is not None}
    return STANDARD[kind](replace(node, inputs=given, attributes={"epsilon": node.get("epsilon", 1e-12)}))


def skip_norm(node: Node, kind: str) -> list[Case]:
    centred = kind == "LayerNormalization"
    cases, total = summed(node, node.inputs[0], node.inputs[1], node.inputs.get(4 if centred else 3))
    return [*cases, norm_of(node, kind, total, node.inputs[2], node.inputs.get(3) if centred else None)]


def embed_norm(node: Node) -> list[Case]:
    positions = node.inputs.get(8, np.arange(node.inputs[0].shape[1]))
    lookups = [(2, node.inputs[0]), (3, positions), (4, node.inputs.get(1))]
    rows = [node.part("Gather", node.inputs[table], indices) for table, indices in lookups if indices is not None]
    cases, total = summed(node, *(step.output for step in rows))
    norm = norm_of(node, "LayerNormalization", total, node.inputs[5], node.inputs[6])
    return [*map(STANDARD["Gather"], rows), *cases, norm]


def biased_activation(node: Node, fn: str) -> list[Case]:
    cases, total = summed(node, node.inputs[0], node.inputs.get(1))
    return [*cases, Case("activation", {"fn": fn}, {"input": total}, node.output)]


def fused_matmul(node: Node) -> list[Case]:
    need(not node.get("transBatchA") and not node.get("transBatchB"), "transposed batches")
    left, right = node.inputs[0].swapaxes(-1, -2) if node.get("transA") else node.inputs[0], node.inputs[1]
    alpha, product = node.get("alpha", 1), replace(node, inputs={0: left, 1: right})
    if alpha != 1:
        product = node.part("com.microsoft.FusedMatMul", left, right, transB=node.get("transB", 0))
    case = STANDARD["MatMul"](product)
    case.params["transpose_weights"] = bool(node.get("transB"))
    if alpha == 1:
        return [case]
    return [case, STANDARD["Mul"](node.part("Mul", product.output, np.array(alpha, left.dtype)))]


def fused_product(node: Node, kind: str) -> list[Case]:
    """A convolution or a Gemm, then perhaps a sum, and an activation."""
    function = node.get("activation", b"Identity").decode()
    factors = node.get("activation_params") or [node.get("activation_alpha"), node.get("activation_beta")]
    if function in ("Relu", "Clip") and 3 not in node.inputs:
        case = STANDARD[kind](node)
        case.params["clamp"] = joined(*factors) if function == "Clip" else "0:inf"
        return [case]
    attributes = {name: value for name, value in node.attributes.items() if not name.startswith("activation")}
    product = node.part(kind, *map(node.inputs.get, range(3)), **attributes)
    cases, total = summed(node, product.output, node.inputs.get(3))
    if function == "Clip":
        last = node.part("Clip", total, *(np.array(end, total.dtype) for end in factors))
    else:
        need(function in STANDARD, f"a fused {function}")
        last = node.part(function, total, alpha=factors[0])
    return [STANDARD[kind](product), *cases, STANDARD[function](last)]


CONVERTERS: dict[str, Callable[[Node], Case | list[Case]]] = {
    **STANDARD,
    **onnx_quantized_nodes.CONVERTERS,
    **onnx_attention_nodes.CONVERTERS,
    "SimplifiedLayerNormalization": STANDARD["RMSNormalization"],
    "com.microsoft.SkipLayerNormalization": partial(skip_norm, kind="LayerNormalization"),
    "com.microsoft.SkipSimplifiedLayerNormalization": partial(skip_norm, kind="RMSNormalization"),
    "com.microsoft.EmbedLayerNormalization": embed_norm,
    "com.microsoft.Gelu": STANDARD["Gelu"],
    "com.microsoft.BiasGelu": partial(biased_activation, fn="gelu"),
    "com.microsoft.FastGelu": partial(biased_activation, fn="gelu_tanh"),
    "com.microsoft.QuickGelu": lambda node: node.case("activation", FLOATS, fn="swish", a=node.get("alpha", 1.702)),
    "com.microsoft.FusedMatMul": fused_matmul,
    "com.microsoft.FusedConv": partial(fused_product, kind="Conv"),
    "com.microsoft.FusedGemm": partial(fused_product, kind="Gemm"),
}


def cases_of(kind: str, node: Node) -> list[Case]:
    need(kind in CONVERTERS, "no such operator")
    made = CONVERTERS[kind](node)
    cases = made if isinstance(made, list) else [made]
    for case in cases:
        if case.op in ("matmul", "conv2d") and case.output.itemsize == 1:
            case.arithmetic = "rounding=nearest"
        elif case.op == "activation" and case.params["fn"] in APPROXIMATED:
            case.arithmetic = "functions=0:2e-7"
    return cases
