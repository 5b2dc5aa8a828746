"""ONNX Runtime's kernels for the CPU, each as a model of one node."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from .folders import Arrays, Library, Params, UnsupportedError, biased_and_clamped, need, weight_rows

REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "sum_square": "ReduceSumSquare"}
ACTIVATIONS = {"logistic": "Sigmoid", "tanh": "Tanh", "gelu": "Gelu"}


def node(kind: str, x: np.ndarray, *constants: Any, **attributes: Any) -> np.ndarray:  # noqa: ANN401
    names = [f"constant{i}" for i in range(len(constants))]
    graph = helper.make_graph(
        [helper.make_node(kind, ["x", *names], ["y"], **attributes)],
        kind,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in zip(names, constants, strict=True)],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    return onnxruntime.InferenceSession(model, options).run(None, {"x": np.ascontiguousarray(x)})[0]


def window(p: Params) -> Params:
    top, bottom, left, right = p["padding"]
    return {"strides": p["stride"], "pads": [top, left, bottom, right]}


def planar(x: np.ndarray) -> np.ndarray:
    return x.transpose(0, 3, 1, 2)


def in_float32(op: str, p: Params, t: Arrays) -> np.ndarray:
    x = t["input"]
    if op == "matmul":
        result = node("MatMul", x, t["weights"].swapaxes(-1, -2) if p["transpose_weights"] else t["weights"])
    elif op == "conv2d":
        result = node("Conv", planar(x), planar(t["weights"]), dilations=p["dilation"], group=p["groups"], **window(p))
    elif op == "pool2d" and p["fn"] == "average":
        counted = int(p.get("count_padding", False))
        result = node("AveragePool", planar(x), kernel_shape=p["window"], count_include_pad=counted, **window(p))
    elif op == "reduce" and p["fn"] in REDUCTIONS:
        result = node(REDUCTIONS[p["fn"]], x, np.array(p["axes"]), keepdims=int(p["keep_dims"]))
    elif op == "softmax" and p["beta"] == 1 and not p["flatten"]:
        result = node("Softmax", x, axis=p["axis"])
    elif op == "activation" and p["fn"] in ACTIVATIONS and p.get("a", 1) == p.get("b", 1) == 1:
        result = node(ACTIVATIONS[p["fn"]], x)
    else:
        raise UnsupportedError("no node of its own")
    return biased_and_clamped(result.transpose(0, 2, 3, 1) if op in ("conv2d", "pool2d") else result, p, t)


def in_codes(op: str, p: Params, t: Arrays) -> np.ndarray:
    """As QLinearConv on uint8, whose products do not saturate on any processor."""
    need("out_qinfo" in p and p.get("fill") != "wild_stage", "only sums that scale to codes within int32")

    def unsigned(codes: np.ndarray, qinfo: Params) -> tuple[np.ndarray, np.float32, np.uint8]:
        lowest = np.iinfo(codes.dtype).min
        need(0 <= qinfo["offset"] - lowest <= 255, "an offset must be a code")
        shifted = (codes.astype(np.int16) - lowest).astype(np.uint8)
        return shifted, np.float32(qinfo["scale"]), np.uint8(qinfo["offset"] - lowest)

    image, kernel, geometry = t["input"], t["weights"], {}
    if op == "matmul":
        image, kernel = image.reshape(1, 1, -1, image.shape[-1]), weight_rows(p, t)[:, None, None]
    else:
        geometry = {"dilations": p["dilation"], "group": p["groups"], **window(p)}
    weights, weights_scale, weights_offset = unsigned(planar(kernel), p["weights_qinfo"])
    result = node(
        "QLinearConv",
        *unsigned(planar(image), p["qinfo"]),
        *(weights, t.get("weight_scales", weights_scale), weights_offset),
        *unsigned(image[:0], p["out_qinfo"])[1:],
        *([t["bias"]] if "bias" in t else []),
        **geometry,
    )
    codes = result.transpose(0, 2, 3, 1).astype(np.int16) + np.iinfo(image.dtype).min
    if "clamp" in p:
        limits = np.rint(np.array(p["clamp"], np.float32) / np.float32(p["out_qinfo"]["scale"]))
        codes = np.clip(codes, *np.clip(limits + p["out_qinfo"]["offset"], *np.iinfo(image.dtype).min + np.r_[0, 255]))
    return codes.astype(image.dtype).reshape((*t["input"].shape[:-1], -1) if op == "matmul" else codes.shape)


def weights_as_codes(p: Params, t: Arrays, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Rounds the weights to codes, with a power of two as each row's scale."""
    rows = weight_rows(p, t)
    scales = np.exp2(np.ceil(np.log2(np.abs(rows).max(1, keepdims=True).clip(1e-30) / largest))).astype(np.float32)
    codes = np.rint(rows / scales)
    rows[...] = codes * scales
    return codes, scales


def with_int8_blocks(_: str, p: Params, t: Arrays) -> np.ndarray:
    codes, scales = weights_as_codes(p, t, 7)
    columns, depth = codes.shape
    nibbles = (np.pad(codes, ((0, 0), (0, -depth % 32))) + 8).astype(np.uint8).reshape(columns, -1, 16, 2)
    packed, block_scales = nibbles[..., 0] | nibbles[..., 1] << 4, np.repeat(scales, nibbles.shape[1])
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": 4}
    product = node("MatMulNBits", t["input"], packed, block_scales, domain="com.microsoft", **sizes)
    return biased_and_clamped(product, p, t)


def with_int8_tensor(_: str, p: Params, t: Arrays) -> np.ndarray:
    codes, scales = weights_as_codes(p, t, 63)  # Larger ones saturate a pair of products without VNNI.
    product = node("DynamicQuantizeMatMul", t["input"], codes.T.astype(np.int8), scales[:, 0], domain="com.microsoft")
    return biased_and_clamped(product, p, t)


def last_index(_: str, p: Params, t: Arrays) -> np.ndarray:
    need(p["fill"] != "non_finite", "ONNX does not define the order of NaN")
    kind = {"argmax": "ArgMax", "argmin": "ArgMin"}[p["fn"]]
    return node(kind, t["input"], axis=p["axes"][0], keepdims=int(p["keep_dims"]), select_last_index=1)


def integer_sum(_: str, p: Params, t: Arrays) -> np.ndarray:
    return node("ReduceSum", t["input"], np.array(p["axes"]), keepdims=int(p["keep_dims"]))


NAME = f"ONNX Runtime {onnxruntime.__version__}"
F32 = ["--where", "dtype=f32"]
INDICES = ["reduce", "--where", "fn=argmin,argmax", *F32]
S32_SUMS = ["reduce", "--where", "fn=sum", "--where", "dtype=s32"]
LIBRARIES = [
    Library(NAME, "default", ["matmul", "conv2d", "pool2d", "reduce", "softmax", *F32], in_float32),
    Library(f"{NAME}, activations", "functions=0:2e-7,special=ignored", ["activation", *F32], in_float32),
    Library(f"{NAME}, 8-bit", "rounding=nearest", ["matmul", "conv2d", "--filter", "dtype=qasymm8"], in_codes),
    Library(f"{NAME}, MatMulNBits", "operands=int8:32", ["matmul", *F32], with_int8_blocks),
    Library(f"{NAME}, DynamicQuantizeMatMul", "operands=int8:row", ["matmul", *F32], with_int8_tensor),
    Library(f"{NAME}, last index", "ties=last", INDICES, last_index),
    Library(f"{NAME}, any index", "ties=any", INDICES, last_index),
    Library(f"{NAME}, s32 sums", "special=ignored", S32_SUMS, integer_sum),
]
