"""The cases that ONNX's attention, rotary embedding and norms become. Only a node's first output is kept."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .case import FLOATS, Case, need
from .onnx_node import Node


def with_heads(array: np.ndarray, heads: int) -> np.ndarray:
    """[B, L, H * D] becomes [B, H, L, D]."""
    return array if array.ndim == 4 else array.reshape(*array.shape[:2], heads, -1).swapaxes(1, 2)


def norm(node: Node, op: str) -> Case:
    case = node.case(op, FLOATS, axis=node.get("axis"), epsilon=node.get("epsilon"))
    line = node.output.shape[node.get("axis", -1) :]
    for position, name in ((1, "weights"), (2, "bias")):
        if position in node.inputs:
            need(node.inputs[position].shape == line, f"{name} that broadcast")
            case.inputs[name] = node.inputs[position]
    return case


def rope(node: Node) -> Case:
    x, y = (with_heads(array, node.get("num_heads")) for array in (node.inputs[0], node.output))
    cos, sin = (node.inputs[i].reshape(-1, node.inputs[i].shape[-1]).astype(np.float32) for i in (1, 2))
    # Without positions, the tables have a row for each token.
    positions = node.inputs[3] if 3 in node.inputs else np.arange(len(cos)).reshape(len(x), -1)
    params = {"rotary_dim": node.get("rotary_embedding_dim"), "interleaved": bool(node.get("interleaved"))}
    return Case("rope", params, {"input": x, "positions": positions.astype(np.int32), "cos": cos, "sin": sin}, y)


def additive_mask(mask: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A mask that is shorter than the cache hides the rest."""
    if mask.dtype == bool:
        mask = np.where(mask, 0, -np.inf)
    rest = np.full((*mask.shape[:-1], keys.shape[2] - mask.shape[-1]), -np.inf)
    return np.concatenate([mask.astype(np.float64), rest], -1).astype(keys.dtype)


def attention(node: Node) -> Case:
    queries, output = (with_heads(array, node.get("q_num_heads")) for array in (node.inputs[0], node.output))
    keys, values = (with_heads(node.inputs[i], node.get("kv_num_heads")) for i in (1, 2))
    causal, window = node.get("is_causal"), node.get("left_window_size", -1) + 1
    need(node.get("right_window_size", -1) < 0, "a window on later keys")
    need(causal or not window, "a window without a causal mask")
    if 4 in node.inputs:
        need(not causal or keys.shape[2] == queries.shape[2], "queries that stand at neither end of the keys")
        keys, values = np.concatenate([node.inputs[4], keys], 2), np.concatenate([node.inputs[5], values], 2)

    inputs = {"input": queries, "keys": keys, "values": values}
    if 3 in node.inputs:
        inputs["mask"] = additive_mask(node.inputs[3], keys)
    if 6 in node.inputs:
        inputs["lengths"] = node.inputs[6].astype(np.int32)
    place = "last" if 4 in node.inputs or 6 in node.inputs else "first"
    params = {"scale": node.get("scale"), "softcap": node.get("softcap"), "causal": place if causal else None}
    return Case("attention", params | {"window": window}, inputs, output)


CONVERTERS: dict[str, Callable[[Node], Case]] = {
    "RMSNormalization": partial(norm, op="rms_norm"),
    "LayerNormalization": partial(norm, op="layer_norm"),
    "RotaryEmbedding": rope,
    "Attention": attention,
}
