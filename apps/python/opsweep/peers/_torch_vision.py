"""The operators of vision models as PyTorch functions."""

import importlib.util
import math
from collections.abc import Callable

import torch
import torch.nn.functional as nn

from ._torch_codes import Builder, Case, Function, Tensors, need, real, saturated, stored


def softmax(p: Case, function: Callable[..., torch.Tensor] = torch.softmax) -> Function:
    need(p.get("math") != "fixed_point", "PyTorch has no integer-only softmax")

    def run(t: Tensors) -> torch.Tensor:
        x = real(t["input"], p["qinfo"])
        x = x if p["beta"] == 1 else x.float() * p["beta"]
        y = function(x.flatten(p["axis"]), -1).view(x.shape) if p["flatten"] else function(x, p["axis"])
        return stored(y, p)

    return run


def activation(p: Case) -> Function:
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
        "gelu_tanh": lambda x: nn.gelu(x, approximate="tanh"),
        "erf": torch.erf,
        "exp": torch.exp,
    }
    function = functions[p["fn"]]
    return lambda t: stored(function(real(t["input"], p["qinfo"])), p)


def reduce(p: Case) -> Function:
    fn, axes, keep, qinfo = p["fn"], p["axes"], p["keep_dims"], p["qinfo"]
    if fn in ("argmin", "argmax"):
        function = getattr(torch, fn)
        return lambda t: function(t["input"], axes[0], keep).to(torch.int32)
    if fn in ("min", "max"):
        function = torch.amin if fn == "min" else torch.amax
        return lambda t: stored(real(function(t["input"], axes, keep), qinfo), p)
    if fn == "prod":
        need(len(axes) == 1, "torch.prod takes one axis")
        return lambda t: stored(real(t["input"], qinfo).prod(axes[0], keep), p)
    if fn == "sum_square":  # The norm takes one pass, where squaring first takes two.
        return lambda t: stored(
            torch.linalg.vector_norm(real(t["input"], qinfo), 2, axes, keep, dtype=torch.float32) ** 2, p
        )
    if qinfo is None:
        return lambda t: getattr(torch, fn)(t["input"], axes, keep, dtype=t["input"].dtype)
    count = math.prod(p["shape"][axis] for axis in axes)
    factor = qinfo.scale / (count if fn == "mean" else 1)
    return lambda t: stored((t["input"].sum(axes, keep) - count * qinfo.offset) * factor, p)


def requantize(p: Case) -> Function:
    """In float32, which is quicker than 64-bit integers and within the relaxed tolerance's step."""
    if p["per_channel"]:
        factor = (p["multipliers"].double() * torch.exp2(-31 - p["shifts"].double())).float()
    else:
        factor = math.ldexp(p["multiplier"], -31 - p["shift"])
    dtype = p["out_dtype"]
    low, high = max(p["min"], torch.iinfo(dtype).min), min(p["max"], torch.iinfo(dtype).max)

    def run(t: Tensors) -> torch.Tensor:
        sums = t["input"] + t["bias"] if "bias" in t else t["input"]
        return (torch.round(sums * factor) + p["offset"]).clamp(low, high).to(dtype)

    return run


def convert(p: Case) -> Function:
    if not p["per_channel"]:
        return lambda t: stored(real(t["input"], p["qinfo"]), p)
    shape = [1] * len(p["shape"])
    shape[p["axis"]] = -1
    dtype = p["out_dtype"]
    if dtype.is_floating_point:
        return lambda t: ((t["input"].float() - t["offsets"].view(shape)) * t["scales"].view(shape)).to(dtype)
    return lambda t: saturated(
        torch.round(real(t["input"], p["qinfo"]).float() / t["scales"].view(shape)) + t["offsets"].view(shape),
        dtype,
    )


def bbox_transform(p: Case) -> Function:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights = torch.tensor(p["weights"], device=device, dtype=torch.float32)
    limit = torch.tensor(
        [math.floor(p[key] / p["scale"] + 0.5) - 1 for key in ("img_width", "img_height")], device=device
    )

    def run(t: Tensors) -> torch.Tensor:
        boxes = real(t["boxes"], p["qinfo"]).float()[:, None] / p["scale"]
        deltas = real(t["deltas"], p["deltas_qinfo"]).float().unflatten(1, (-1, 4)) / weights
        size = boxes[..., 2:] - boxes[..., :2] + 1
        centre = deltas[..., :2] * size + boxes[..., :2] + size / 2
        half = deltas[..., 2:].clamp(max=p["clip"]).exp() * size / 2
        corners = torch.stack([centre - half, centre + half - int(p["correct_coords"])], 2)
        corners = torch.minimum(corners.clamp(min=0), limit).flatten(1)
        return stored(corners * p["scale"] if p["apply_scale"] else corners, p)

    return run


def roi_align(p: Case) -> Function:
    need(importlib.util.find_spec("torchvision") is not None, "roi_align needs torchvision")
    import torchvision

    def run(t: Tensors) -> torch.Tensor:
        x, rois = real(t["input"], p["qinfo"]), t["rois"]
        if p["qinfo"]:
            rois = torch.cat([rois[:, :1].float(), rois[:, 1:].float() / 8], 1)
        if x.itemsize == 2:  # Its 16-bit kernels compute positions in 16 bits, and miss every bound.
            x, rois = x.float(), rois.float()
        channels_last = p["layout"] == "nhwc"
        x = x.permute(0, 3, 1, 2) if channels_last else x
        y = torchvision.ops.roi_align(x, rois, p["pooled"], p["spatial_scale"], p["sampling_ratio"], p["aligned"])
        return stored(y.permute(0, 2, 3, 1) if channels_last else y, p).contiguous()

    return run


def binary(p: Case) -> Function:
    function = getattr(torch, p["fn"])
    other = p["other_qinfo"]
    return lambda t: stored(function(real(t["input"], p["qinfo"]), real(t["other"], other)), p)


def symmetric_padding(p: Case) -> tuple[int, int]:
    top, bottom, left, right = p["padding"]
    need(top == bottom and left == right, "PyTorch pads both sides alike")
    return top, left


def pool2d(p: Case) -> Function:
    window = (p["window"], p["stride"], symmetric_padding(p))
    need(
        all(2 * pad <= size for pad, size in zip(window[2], p["window"], strict=True)),
        "it pads by half a window at most",
    )

    def run(t: Tensors) -> torch.Tensor:
        x = real(t["input"], p["qinfo"]).permute(0, 3, 1, 2)
        y = (
            nn.max_pool2d(x, *window)
            if p["fn"] == "max"
            else nn.avg_pool2d(x, *window, count_include_pad=p["count_padding"])
        )
        return stored(y.permute(0, 2, 3, 1), p)

    return run


def conv2d(p: Case) -> Function:
    need(p["dtype"].is_floating_point, "PyTorch has no 8-bit convolution on CUDA")
    need(p.get("bias_dtype", p["dtype"]) == p["dtype"], "PyTorch convolves floats of one type")
    geometry = (p["stride"], symmetric_padding(p), p["dilation"], p["groups"])

    def run(t: Tensors) -> torch.Tensor:
        y = nn.conv2d(t["input"].permute(0, 3, 1, 2), t["weights"].permute(0, 3, 1, 2), t.get("bias"), *geometry)
        return stored(y.permute(0, 2, 3, 1), p)

    return run


OPERATORS: dict[str, Builder] = {
    "softmax": softmax,
    "log_softmax": lambda p: softmax(p, torch.log_softmax),
    "activation": activation,
    "reduce": reduce,
    "requantize": requantize,
    "bbox_transform": bbox_transform,
    "roi_align": roi_align,
    "reshape": lambda p: lambda t: t["input"].reshape(p["out_shape"]).clone(),
    "quantize": convert,
    "dequantize": convert,
    "binary": binary,
    "pool2d": pool2d,
    "conv2d": conv2d,
}
