"""The cases that ONNX Runtime's own attention and rotary nodes become."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .case import Case, need
from .onnx_node import Node
from .onnx_nodes import CONVERTERS as STANDARD
from .onnx_quantized_nodes import dynamic_product
from .onnx_transformer_nodes import with_heads


def rope(node: Node) -> Case:
    x, positions, cos, sin = (node.inputs[position] for position in range(4))
    if positions.size == 1:  # That of the first token.
        positions = np.tile(positions.item() + np.arange(x.shape[-2]), (len(x), 1))
    heads = node.get("num_heads") or x.shape[-1] // (2 * cos.shape[-1])
    attributes = node.attributes | {"num_heads": heads, "rotary_embedding_dim": 2 * cos.shape[-1]}
    inputs = {0: x, 1: cos, 2: sin, 3: positions}
    return STANDARD["RotaryEmbedding"](replace(node, inputs=inputs, attributes=attributes))


def padding_mask(node: Node, padding: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """From each batch's length, or from ones and zeros."""
    if padding.ndim == 1:
        need(len(padding) == len(keys), "a mask of starts and ends")
        padding = np.arange(keys.shape[2]) < padding[:, None]
    hidden = node.get("mask_filter_value", -10000.0)
    return np.where(padding.reshape(len(keys), 1, -1, keys.shape[2]), 0, hidden).astype(keys.dtype)


def multi_head(node: Node) -> Case:
    need(node.inputs[0].ndim == 3 and 2 in node.inputs and 8 not in node.inputs, "packed inputs, or a shared cache")
    tensors = [node.inputs[position] for position in range(3)]
    if 3 in node.inputs:  # Keys and values that have their heads already have their bias too.
        biases = np.split(node.inputs[3], [tensors[0].shape[-1], 2 * tensors[0].shape[-1]])
        tensors = [array + bias if array.ndim == 3 else array for array, bias in zip(tensors, biases, strict=True)]
    queries, keys, values, output = (with_heads(array, node.get("num_heads")) for array in (*tensors, node.output))
    if 6 in node.inputs:
        keys, values = np.concatenate([node.inputs[6], keys], 2), np.concatenate([node.inputs[7], values], 2)
    inputs = {"input": queries, "keys": keys, "values": values}
    mask = node.inputs.get(5, np.zeros((), keys.dtype))
    if 4 in node.inputs:
        mask = mask + padding_mask(node, node.inputs[4], keys)
    if mask.any():
        inputs["mask"] = mask
    params = {"scale": node.get("scale"), "causal": "last" if node.get("unidirectional") else None}
    return Case("attention", params, inputs, output)


def after_projection(node: Node, projected: np.ndarray, *others: np.ndarray | None) -> Case:
    """`others` are the padding mask, the bias of the logits, and the past keys and values."""
    need(not node.get("do_rotary") and not node.get("past_present_share_buffer"), "rotation, or a shared cache")
    sizes = node.get("qkv_hidden_sizes")
    thirds = np.split(projected, np.cumsum(sizes[:2]) if sizes else 3, -1)
    kept = {name: node.get(name) for name in ("num_heads", "scale", "mask_filter_value", "unidirectional")}
    return multi_head(node.part("com.microsoft.MultiHeadAttention", *thirds, None, *others, **kept))


def projected_attention(node: Node) -> list[Case]:
    product = node.part("MatMul", node.inputs[0], node.inputs[1])
    biased = node.part("Add", product.output, node.inputs[2]) if 2 in node.inputs else product
    case = STANDARD["MatMul"](replace(product, inputs={i: node.inputs[i] for i in range(3) if i in node.inputs}))
    case.output = biased.output
    others = node.inputs.get(3), node.inputs.get(5), *node.inputs.get(4, ())
    return [case, after_projection(node, biased.output, *others)]


def quantized_attention(node: Node) -> list[Case]:
    need(node.unquantized is not None, "codes that are not quantized at run time")
    product = node.part("com.microsoft.DynamicQuantizeMatMul", node.unquantized, *map(node.inputs.get, (1, 4, 7, 2)))
    others = node.inputs.get(5), None, *node.inputs.get(8, ())
    return [dynamic_product(product), after_projection(node, product.output, *others)]


def group_query(node: Node) -> list[Case]:
    need(11 not in node.inputs and not node.get("smooth_softmax", 0) > 0, "sinks")
    heads, queries, lengths = node.get("num_heads"), node.inputs[0], node.inputs[5].reshape(-1) + 1
    count = queries.shape[1]
    need((lengths >= count).all(), "padded prompts")
    if 1 not in node.inputs:  # The keys and values follow the queries.
        queries = queries[..., : node.output.shape[-1]]
    queries, cases = with_heads(queries, heads), []
    if node.get("do_rotary"):
        positions = node.inputs.get(9, lengths[:, None] - count + np.arange(count)).astype(np.int64)
        turning = {
            "interleaved": node.get("rotary_interleaved", 0),
            "num_heads": heads,
            "rotary_embedding_dim": 2 * node.inputs[7].shape[-1],
        }
        turned = node.part(
            "com.microsoft.RotaryEmbedding", queries, positions, node.inputs[7], node.inputs[8], **turning
        )
        queries, cases = turned.output, [rope(turned)]
    inputs = {"input": queries, "keys": node.outputs[1], "values": node.outputs[2], "lengths": lengths}
    if 10 in node.inputs:
        inputs["mask"] = node.inputs[10]
    window = max(node.get("local_window_size", 0), 0)
    params = {"scale": node.get("scale"), "softcap": node.get("softcap"), "causal": "last", "window": window}
    return [*cases, Case("attention", params, inputs, with_heads(node.output, heads))]


CONVERTERS: dict[str, Callable[[Node], Case | list[Case]]] = {
    "com.microsoft.RotaryEmbedding": rope,
    "com.microsoft.MultiHeadAttention": multi_head,
    "com.microsoft.Attention": projected_attention,
    "com.microsoft.QAttention": quantized_attention,
    "com.microsoft.GroupQueryAttention": group_query,
}
