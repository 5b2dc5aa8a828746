"""Matrix products and the operators of transformers as PyTorch functions."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as nn

from ._torch_codes import Builder, Case, Function, Tensors, need, stored


def float_product(p: Case) -> Function:
    types = {p.get(name + "_dtype", p["dtype"]) for name in ("input", "weights", "bias", "out")}
    need(len(types) == 1, "PyTorch multiplies floats of one type")

    def run(t: Tensors) -> torch.Tensor:
        weights = t["weights"] if p["transpose_weights"] else t["weights"].mT
        bias = t.get("bias")
        if weights.dim() == 2:
            return stored(nn.linear(t["input"], weights, bias), p)
        product = t["input"] @ weights.mT
        return stored(product if bias is None else product + bias, p)

    return run


def int8_product(p: Case) -> tuple[Function, str]:
    signed = p["dtype"] == p["weights_dtype"] == torch.int8 and p["weights_qinfo"].offset == 0
    need(signed and "weights" in p and p["weights"].dim() == 2, "torch._int_mm takes two signed matrices")
    (depth, columns), rows = p["weights"].shape[:: -1 if p["transpose_weights"] else 1], math.prod(p["shape"][:-1])
    takes_shape = not p["weights"].is_cuda or (rows > 16 and depth % 8 == columns % 8 == 0)
    need(takes_shape, "torch._int_mm needs more than 16 rows, and sizes that 8 divides")
    # Stored by column, which is what cuBLAS's int8 kernels want.
    weights = p["weights"].mT if p["transpose_weights"] else p["weights"].mT.contiguous().mT
    correction = p.get("bias", 0) - p["qinfo"].offset * weights.sum(0, dtype=torch.int32)
    corrected = bool(correction.any())
    factor = p["qinfo"].scale * (p["weight_scales"] if p["per_channel"] else p["weights_qinfo"].scale)

    def run(t: Tensors) -> torch.Tensor:
        sums = torch._int_mm(t["input"].flatten(0, -2), weights).unflatten(0, t["input"].shape[:-1])
        sums = sums + correction if corrected else sums
        return sums if p["out_dtype"] == torch.int32 else stored(sums * factor, p)

    return run, "rounding=nearest"


def four_bit_parts(p: Case) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each weight's code, and each group's scale and offset."""
    stored_bytes = p["weights"]
    if p["weights_dtype"] == "q4_0":
        blocks = stored_bytes.unflatten(1, (-1, 18))
        scales = blocks[..., :2].contiguous().view(torch.float16)[..., 0].float()
        return (
            torch.cat([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], -1).flatten(1),
            scales,
            torch.full_like(scales, 8),
        )
    codes = torch.stack([stored_bytes & 15, stored_bytes >> 4], -1).flatten(1)
    return codes, p["weight_scales"], p.get("weight_offsets", torch.full_like(p["weight_scales"], 8))


def four_bit_product(p: Case) -> tuple[Function, str]:
    need(
        "weights" in p and p["weights"].is_cuda and p["weights"].dim() == 2, "its 4-bit product packs a matrix on CUDA"
    )
    need(p["dtype"] == p["out_dtype"] == torch.bfloat16, "PyTorch's 4-bit product takes and gives bf16")
    codes, scales, offsets = four_bit_parts(p)
    (columns, depth), group = codes.shape, p.get("group", 32)
    whole = depth == p["shape"][-1] and depth % 128 == columns % 8 == 0 and 32 <= group <= 256
    need(whole, "PyTorch's 4-bit product needs whole tiles, and groups of 32 to 256")
    packed = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
    scalings = torch.stack([scales, (8 - offsets) * scales], -1).transpose(0, 1).contiguous().bfloat16()

    def run(t: Tensors) -> torch.Tensor:
        y = torch._weight_int4pack_mm(t["input"].flatten(0, -2).contiguous(), packed, group, scalings)
        return stored((y + t["bias"] if "bias" in t else y).view(p["out_shape"]), p)

    return run, "operands=bf16,steps=bf16"


def matmul(p: Case) -> Function | tuple[Function, str]:
    if p["weights_dtype"] in ("q4_0", "uint4"):
        return four_bit_product(p)
    return float_product(p) if p["dtype"].is_floating_point else int8_product(p)


def norm(p: Case, function: Callable[..., torch.Tensor], optional: tuple[str, ...]) -> Function:
    line = p["shape"][p["axis"] :]
    # PyTorch's kernels want one type.
    dtype = p["dtype"] if all(p.get(name + "_dtype", p["dtype"]) == p["dtype"] for name in optional) else torch.float32

    def run(t: Tensors) -> torch.Tensor:
        others = [t[name].to(dtype) if name in t else None for name in optional]
        return function(t["input"].to(dtype), line, *others, p["epsilon"]).to(p["dtype"])

    return run


def rope(p: Case) -> Function:
    turned = p["rotary_dim"] or p["shape"][-1]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    frequencies = (p.get("base", 1) ** (-torch.arange(0, turned, 2, dtype=torch.float64) / turned)).float().to(device)

    def run(t: Tensors) -> torch.Tensor:
        x, positions = t["input"], t["positions"][:, None]
        if p["tables"]:
            rows = positions.clamp(0, len(t["cos"]) - 1)
            cos, sin = (torch.where((rows == positions)[..., None], t[name][rows], 0) for name in ("cos", "sin"))
        else:
            angles = positions[..., None] * frequencies
            cos, sin = angles.cos(), angles.sin()
        axis = -1 if p["interleaved"] else -2
        a, b = x[..., :turned].unflatten(-1, (-1, 2) if p["interleaved"] else (2, -1)).unbind(axis)
        y = torch.stack([a * cos - b * sin, a * sin + b * cos], axis).flatten(-2).to(x.dtype)
        return y if turned == x.shape[-1] else torch.cat([y, x[..., turned:]], -1)

    return run


def attention(p: Case) -> Function:
    need(p["keys_dtype"] == p["dtype"], "PyTorch's attention takes one type")
    need(p["softcap"] == 0 and "lengths_shape" not in p, "PyTorch's attention has neither a softcap nor lengths")
    queries, keys = p["shape"][2], p["keys_shape"][2]
    shift = 0 if p["causal"] == "first" else keys - queries
    hides_later = p["causal"] != "none" and shift < keys - 1
    # The fused kernels take only this one mask.
    is_causal = hides_later and shift == 0 and not p["window"] and "mask_shape" not in p
    hidden = None
    if p["window"] or (hides_later and not is_causal):
        device = "cuda" if torch.cuda.is_available() else "cpu"
        ahead = torch.arange(keys, device=device) - torch.arange(queries, device=device)[:, None] - shift
        is_hidden = (ahead > 0) & hides_later | (ahead <= -p["window"]) & (p["window"] > 0)
        hidden = torch.zeros_like(ahead, dtype=p["dtype"]).masked_fill(is_hidden, -math.inf)
    options = {"is_causal": is_causal, "scale": p["scale"] or None, "enable_gqa": p["keys_shape"][1] != p["shape"][1]}

    def run(t: Tensors) -> torch.Tensor:
        mask = t["mask"].expand(*p["shape"][:3], keys) if "mask" in t else None
        mask = hidden if mask is None else mask if hidden is None else mask + hidden
        return nn.scaled_dot_product_attention(t["input"], t["keys"], t["values"], mask, **options)

    return run


def glu(p: Case) -> Function:
    gates = {"swish": nn.silu, "gelu": nn.gelu, "gelu_tanh": lambda x: nn.gelu(x, approximate="tanh"), "relu": nn.relu}
    function = gates[p["fn"]]
    return lambda t: function(t["gate"]) * t["input"]


def cast(p: Case) -> Function:
    dtype = p["out_dtype"]
    if not p.get("saturate"):
        return lambda t: t["input"].to(dtype, copy=True)
    largest = torch.finfo(dtype).max
    return lambda t: t["input"].float().clamp(-largest, largest).to(dtype)


def gather(p: Case) -> Function:
    before = (slice(None),) * (p["axis"] % len(p["shape"]))
    return lambda t: t["input"][(*before, t["indices"])]


OPERATORS: dict[str, Builder] = {
    "matmul": matmul,
    "rms_norm": lambda p: norm(p, nn.rms_norm, ("weights",)),
    "layer_norm": lambda p: norm(p, nn.layer_norm, ("weights", "bias")),
    "rope": rope,
    "attention": attention,
    "glu": glu,
    "cast": cast,
    "transpose": lambda p: lambda t: t["input"].permute(p.get("axes", ())).clone(memory_format=torch.contiguous_format),
    "gather": gather,
}
