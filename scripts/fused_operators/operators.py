"""Fused operators of the kind that people write. `fault` plants one of two mistakes in each."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as nn
from torch import Tensor

Function = Callable[..., Tensor]
OPERATORS: dict[str, tuple[Function, dict[str, Any], tuple[str, str]]] = {}


def fused(first_fault: str, second_fault: str, **dimensions: str) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        OPERATORS[function.__name__] = (function, dimensions, (first_fault, second_fault))
        return function

    return add


def without_tail(x: Tensor, lost: bool, filler: float = 0) -> Tensor:
    """What a kernel sees that leaves out the last, partial block of 64 of a longer line."""
    if not lost or x.shape[-1] < 64:
        return x
    return x.masked_fill(torch.arange(x.shape[-1], device=x.device) >= x.shape[-1] // 64 * 64, filler)


@fused("epsilon 1e-5", "tail left out of the sum", x="rows x width", w="width")
def norm_silu(x: Tensor, w: Tensor, fault: int = 0) -> Tensor:
    squares = without_tail(x, fault == 2).pow(2).mean(-1, keepdim=True)
    return nn.silu(x * torch.rsqrt(squares + (1e-5 if fault == 1 else 1e-6)) * w)


@fused(
    "residual left out of the norm", "epsilon outside the root", x="rows x width", residual="rows x width", w="width"
)
def add_rms_norm(x: Tensor, residual: Tensor, w: Tensor, fault: int = 0) -> Tensor:
    total = x + residual
    squares = (x if fault == 1 else total).pow(2).mean(-1, keepdim=True)
    return total * w / (squares.sqrt() + 1e-6 if fault == 2 else (squares + 1e-6).sqrt())


@fused("unbiased variance", "tanh for erf", x="rows x width", w="width", b="width")
def layer_norm_gelu(x: Tensor, w: Tensor, b: Tensor, fault: int = 0) -> Tensor:
    width = x.shape[-1]
    w = w * math.sqrt(max(width - 1, 1) / width) if fault == 1 else w
    return nn.gelu(nn.layer_norm(x, (width,), w, b), approximate="tanh" if fault == 2 else "none")


@fused("scale without its 1", "epsilon 1e-5", x="batch x tokens x width", scale="batch x width", shift="batch x width")
def adaptive_norm(x: Tensor, scale: Tensor, shift: Tensor, fault: int = 0) -> Tensor:
    normed = nn.layer_norm(x, x.shape[-1:], eps=1e-5 if fault == 2 else 1e-6)
    return normed * (scale + (0 if fault == 1 else 1))[:, None] + shift[:, None]


@fused("one group", "epsilon 0", x="batch x 4*channels x pixels", w="4*channels")
def group_norm_silu(x: Tensor, w: Tensor, fault: int = 0) -> Tensor:
    return nn.silu(torch.group_norm(x, 1 if fault == 1 else 4, w, None, 0 if fault == 2 else 1e-5))


@fused(
    "halves swapped",
    "tail of the depth lost",
    x="rows x width",
    up="2*hidden x width in -1:1",
    down="width x hidden in -1:1",
)
def swiglu_block(x: Tensor, up: Tensor, down: Tensor, fault: int = 0) -> Tensor:
    gate, value = nn.linear(without_tail(x, fault == 2), up).chunk(2, -1)
    return nn.linear(nn.silu(value) * gate if fault == 1 else nn.silu(gate) * value, down)


@fused("tanh for erf", "bias after the activation", x="rows x depth", w="columns x depth in -1:1", b="columns")
def linear_gelu(x: Tensor, w: Tensor, b: Tensor, fault: int = 0) -> Tensor:
    if fault == 2:
        return nn.gelu(nn.linear(x, w)) + b
    return nn.gelu(nn.linear(x, w, b), approximate="tanh" if fault == 1 else "none")


@fused("scale 0.5 for 0.55", "last rank lost", x="rows x depth", w="columns x depth", a="4 x depth", b="columns x 4")
def lora_linear(x: Tensor, w: Tensor, a: Tensor, b: Tensor, fault: int = 0) -> Tensor:
    rank = 3 if fault == 2 else 4
    return nn.linear(x, w) + (0.5 if fault == 1 else 0.55) * nn.linear(nn.linear(x, a[:rank]), b[:, :rank])


@fused("tail left out of the sum", "no shift by the maximum", logits="rows x classes", target="rows < classes")
def cross_entropy(logits: Tensor, target: Tensor, fault: int = 0) -> Tensor:
    if fault == 0:
        return nn.cross_entropy(logits, target, reduction="none")
    total = logits.exp().sum(-1).log() if fault == 2 else without_tail(logits, True, -math.inf).logsumexp(-1)
    return total - logits.gather(1, target[:, None])[:, 0]


@fused("no cap", "smoothing over one class fewer", logits="rows x classes", target="rows < classes")
def capped_smooth_loss(logits: Tensor, target: Tensor, fault: int = 0) -> Tensor:
    logs = (logits if fault == 1 else 30 * torch.tanh(logits / 30)).log_softmax(-1)
    classes = logits.shape[-1]
    spread = logs.sum(-1) / (max(classes - 1, 1) if fault == 2 else classes)
    return -0.9 * logs.gather(1, target[:, None])[:, 0] - 0.1 * spread


@fused("arguments swapped", "temperature left off one side", student="rows x classes", teacher="rows x classes")
def distillation_loss(student: Tensor, teacher: Tensor, fault: int = 0) -> Tensor:
    p, q = (teacher / 2).log_softmax(-1), (student / (1 if fault == 2 else 2)).log_softmax(-1)
    p, q = (q, p) if fault == 1 else (p, q)
    return (p.exp() * (p - q)).sum(-1)


@fused("exclusive", "carry lost between blocks of 1,024", x="rows x steps")
def running_sum(x: Tensor, fault: int = 0) -> Tensor:
    if fault == 2:
        return torch.cat([block.cumsum(-1) for block in x.split(1024, -1)], -1)
    return x.cumsum(-1) - x if fault == 1 else x.cumsum(-1)


@fused(
    "decay applied to the new term", "state lost after 8 steps", x="rows x 12 x width", decay="rows x 12 x width in 0:1"
)
def gated_scan(x: Tensor, decay: Tensor, fault: int = 0) -> Tensor:
    states = [x[:, 0]]
    for step in range(1, x.shape[1]):
        state = states[-1] * 0 if fault == 2 and step == 8 else states[-1]
        states.append((state + x[:, step]) * decay[:, step] if fault == 1 else state * decay[:, step] + x[:, step])
    return torch.stack(states, 1)


@fused(
    "bias scaled too", "tail of the keys lost",
    q="heads x queries x 16", k="heads x keys x 16", v="heads x keys x 16", bias="heads x queries x keys",
)  # fmt: skip
def biased_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, fault: int = 0) -> Tensor:
    bias = bias / 4 if fault == 1 else without_tail(bias, fault == 2, -math.inf)
    return (q @ k.mT / 4 + bias).softmax(-1) @ v


@fused(
    "the mask shows one more key", "slopes one head late", q="4 x tokens x 16", k="4 x tokens x 16", v="4 x tokens x 16"
)
def alibi_attention(q: Tensor, k: Tensor, v: Tensor, fault: int = 0) -> Tensor:
    positions = torch.arange(q.shape[1], device=q.device)
    ahead = positions - positions[:, None]
    slopes = 0.25 ** (torch.arange(4, device=q.device) + (2 if fault == 2 else 1))
    bias = (slopes[:, None, None] * ahead).masked_fill(ahead > (1 if fault == 1 else 0), -math.inf)
    return nn.scaled_dot_product_attention(q[None], k[None], v[None], bias[None].to(q.dtype))[0]


@fused("padded on the wrong side", "first tap lost", x="batch x channels x steps", w="channels x 4")
def causal_conv_silu(x: Tensor, w: Tensor, fault: int = 0) -> Tensor:
    w = nn.pad(w[:, 1:], (1, 0)) if fault == 2 else w
    return nn.silu(nn.conv1d(nn.pad(x, (0, 3) if fault == 1 else (3, 0)), w[:, None], groups=len(w)))
