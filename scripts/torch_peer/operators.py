"""Each operator as a PyTorch function. PyTorch has no 8-bit forms of most on CUDA, so those dequantize, compute
and quantize; compiled, that is one kernel."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as nn

Params = dict[str, Any]
Tensors = dict[str, torch.Tensor]
Function = Callable[[Tensors], torch.Tensor]

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "s32": torch.int32,
    "qasymm8": torch.uint8,
    "qasymm8_signed": torch.int8,
    "qasymm16": torch.uint16,
    "qsymm16": torch.int16,
}


class UnsupportedError(Exception):
    pass


def real(x: torch.Tensor, qinfo: Params | None) -> torch.Tensor:
    return x if qinfo is None else (x.float() - qinfo["offset"]) * qinfo["scale"]


def saturated(codes: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return codes.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def stored(y: torch.Tensor, p: Params) -> torch.Tensor:
    """A real result in the output's type."""
    if "clamp" in p:
        y = y.clamp(*map(float, p["clamp"]))
    dtype = TYPES[p.get("out_dtype", p["dtype"])]
    qinfo = p.get("out_qinfo")
    if qinfo is None:
        return y.to(dtype)
    return saturated(torch.round(y * (1 / qinfo["scale"])) + qinfo["offset"], dtype)


def softmax(p: Params, _: Tensors, function: Callable[..., torch.Tensor] = torch.softmax) -> Function:
    if p.get("math") == "fixed_point":
        raise UnsupportedError("PyTorch has no integer-only softmax")

    def run(t: Tensors) -> torch.Tensor:
        x = real(t["input"], p.get("qinfo"))
        x = x if p["beta"] == 1 else x.float() * p["beta"]
        y = function(x.flatten(p["axis"]), -1).view(x.shape) if p["flatten"] else function(x, p["axis"])
        return stored(y, p)

    return run


def activation(p: Params, _: Tensors) -> Function:
    a, b = p.get("a", 1), p.get("b", 1)
    functions: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "relu": torch.relu,
        "bounded_relu": lambda x: x.clamp(0, a),
        "lu_bounded_relu": lambda x: x.clamp(b, a),
        "leaky_relu": lambda x: nn.leaky_relu(x, a),
        "hard_swish": nn.hardswish,
        "gelu": nn.gelu,
        "abs": torch.abs,
        "square": torch.square,
        "sqrt": torch.sqrt,
        "identity": torch.clone,
        "logistic": torch.sigmoid,
        "tanh": torch.tanh if a == b == 1 else lambda x: a * torch.tanh(b * x),
        "soft_relu": nn.softplus,
        "elu": lambda x: nn.elu(x, a),
        "swish": nn.silu if a == 1 else lambda x: x * torch.sigmoid(a * x),
        "linear": lambda x: a * x + b,
    }
    function = functions[p["fn"]]
    return lambda t: stored(function(real(t["input"], p.get("qinfo"))), p)


def reduce(p: Params, tensors: Tensors) -> Function:
    fn, axes, keep, qinfo = p["fn"], p["axes"], p["keep_dims"], p.get("qinfo")
    if fn in ("argmin", "argmax"):
        function = getattr(torch, fn)
        return lambda t: function(t["input"], axes[0], keep).to(torch.int32)
    if fn in ("min", "max"):
        function = torch.amin if fn == "min" else torch.amax
        return lambda t: stored(real(function(t["input"], axes, keep), qinfo), p)
    if fn == "prod":
        if len(axes) > 1:
            raise UnsupportedError("torch.prod takes one axis")
        return lambda t: stored(real(t["input"], qinfo).prod(axes[0], keep), p)
    if fn == "sum_square":
        return lambda t: stored(
            torch.linalg.vector_norm(real(t["input"], qinfo), 2, axes, keep, dtype=torch.float32) ** 2, p
        )
    if qinfo is None:
        return lambda t: getattr(torch, fn)(t["input"], axes, keep, dtype=t["input"].dtype)
    count = math.prod(tensors["input"].shape[axis] for axis in axes)
    factor = qinfo["scale"] / (count if fn == "mean" else 1)
    return lambda t: stored((t["input"].sum(axes, keep) - count * qinfo["offset"]) * factor, p)


def requantize(p: Params, tensors: Tensors) -> Function:
    """In float32, which is quicker than 64-bit integers and within the relaxed tolerance's step."""
    if p["per_channel"]:
        factor = (tensors["multipliers"].double() * torch.exp2(-31 - tensors["shifts"].double())).float()
    else:
        factor = math.ldexp(p["multiplier"], -31 - p["shift"])
    dtype = TYPES[p["out_dtype"]]
    low, high = max(p["min"], torch.iinfo(dtype).min), min(p["max"], torch.iinfo(dtype).max)

    def run(t: Tensors) -> torch.Tensor:
        sums = t["input"] + t["bias"] if p["bias"] else t["input"]
        return (torch.round(sums * factor) + p["offset"]).clamp(low, high).to(dtype)

    return run


def convert(p: Params, tensors: Tensors) -> Function:
    if not p["per_channel"]:
        return lambda t: stored(real(t["input"], p.get("qinfo")), p)
    shape = [1] * tensors["input"].dim()
    shape[p["axis"]] = -1
    dtype = TYPES[p["out_dtype"]]
    if dtype.is_floating_point:
        return lambda t: ((t["input"].float() - t["offsets"].view(shape)) * t["scales"].view(shape)).to(dtype)
    return lambda t: saturated(
        torch.round(real(t["input"], p.get("qinfo")).float() / t["scales"].view(shape)) + t["offsets"].view(shape),
        dtype,
    )


def bbox_transform(p: Params, tensors: Tensors) -> Function:
    device = tensors["deltas"].device
    weights = torch.tensor(p["weights"], device=device, dtype=torch.float32)
    limit = torch.tensor(
        [math.floor(p[key] / p["scale"] + 0.5) - 1 for key in ("img_width", "img_height")], device=device
    )

    def run(t: Tensors) -> torch.Tensor:
        boxes = real(t["boxes"], p.get("qinfo")).float()[:, None] / p["scale"]
        deltas = real(t["deltas"], p.get("deltas_qinfo")).float().unflatten(1, (-1, 4)) / weights
        size = boxes[..., 2:] - boxes[..., :2] + 1
        centre = deltas[..., :2] * size + boxes[..., :2] + size / 2
        half = deltas[..., 2:].clamp(max=p["clip"]).exp() * size / 2
        corners = torch.stack([centre - half, centre + half - int(p["correct_coords"])], 2)
        corners = torch.minimum(corners.clamp(min=0), limit).flatten(1)
        return stored(corners * p["scale"] if p["apply_scale"] else corners, {"out_qinfo": p.get("qinfo"), **p})

    return run


def roi_align(p: Params, _: Tensors) -> Function:
    import torchvision

    def run(t: Tensors) -> torch.Tensor:
        x, rois = real(t["input"], p.get("qinfo")), t["rois"]
        if "qinfo" in p:
            rois = torch.cat([rois[:, :1].float(), rois[:, 1:].float() / 8], 1)
        if p["dtype"] == "f16":  # Its f16 kernel computes positions in half precision, and misses every bound.
            x, rois = x.float(), rois.float()
        channels_last = p["layout"] == "nhwc"
        x = x.permute(0, 3, 1, 2) if channels_last else x
        y = torchvision.ops.roi_align(x, rois, p["pooled"], p["spatial_scale"], p["sampling_ratio"], p["aligned"])
        return stored(y.permute(0, 2, 3, 1) if channels_last else y, p).contiguous()

    return run


def binary(p: Params, _: Tensors) -> Function:
    function = getattr(torch, p["fn"])
    other = p.get("other_qinfo", p.get("qinfo"))
    return lambda t: stored(function(real(t["input"], p.get("qinfo")), real(t["other"], other)), p)


def symmetric_padding(p: Params) -> tuple[int, int]:
    top, bottom, left, right = p["padding"]
    if top != bottom or left != right:
        raise UnsupportedError("PyTorch pads both sides alike")
    return top, left


def pool2d(p: Params, _: Tensors) -> Function:
    window = (p["window"], p["stride"], symmetric_padding(p))

    def run(t: Tensors) -> torch.Tensor:
        x = real(t["input"], p.get("qinfo")).permute(0, 3, 1, 2)
        y = nn.max_pool2d(x, *window) if p["fn"] == "max" else nn.avg_pool2d(x, *window, count_include_pad=False)
        return stored(y.permute(0, 2, 3, 1), p)

    return run


def matmul(p: Params, tensors: Tensors) -> Function:
    # Stored by column, which is what cuBLAS's int8 kernels want.
    weights = tensors["weights"].mT if p["transpose_weights"] else tensors["weights"].mT.contiguous().mT
    if p["dtype"] == "f32":
        return lambda t: stored(t["input"] @ weights + t["bias"] if p["bias"] else t["input"] @ weights, p)
    signed = tensors["input"].dtype == weights.dtype == torch.int8
    if not signed or weights.dim() != 2 or p["weights_qinfo"]["offset"] != 0:
        raise UnsupportedError("torch._int_mm takes two signed matrices")
    correction = tensors.get("bias", 0) - p["qinfo"]["offset"] * weights.sum(0, dtype=torch.int32)
    corrected = bool(correction.any())
    factor = p["qinfo"]["scale"] * (tensors["weight_scales"] if p["per_channel"] else p["weights_qinfo"]["scale"])

    def run(t: Tensors) -> torch.Tensor:
        sums = torch._int_mm(t["input"].flatten(0, -2), weights).unflatten(0, t["input"].shape[:-1])
        sums = sums + correction if corrected else sums
        return sums if p["out_dtype"] == "s32" else stored(sums * factor, p)

    return run


def conv2d(p: Params, _: Tensors) -> Function:
    if p["dtype"] != "f32":
        raise UnsupportedError("PyTorch has no 8-bit convolution on CUDA")
    geometry = (p["stride"], symmetric_padding(p), p["dilation"], p["groups"])

    def run(t: Tensors) -> torch.Tensor:
        y = nn.conv2d(t["input"].permute(0, 3, 1, 2), t["weights"].permute(0, 3, 1, 2), t.get("bias"), *geometry)
        return stored(y.permute(0, 2, 3, 1), p)

    return run


OPERATORS: dict[str, Callable[[Params, Tensors], Function]] = {
    "softmax": softmax,
    "log_softmax": lambda p, tensors: softmax(p, tensors, torch.log_softmax),
    "activation": activation,
    "reduce": reduce,
    "requantize": requantize,
    "bbox_transform": bbox_transform,
    "roi_align": roi_align,
    "reshape": lambda p, _: lambda t: t["input"].reshape(p["out_shape"]).clone(),
    "quantize": convert,
    "dequantize": convert,
    "binary": binary,
    "pool2d": pool2d,
    "matmul": matmul,
    "conv2d": conv2d,
}
