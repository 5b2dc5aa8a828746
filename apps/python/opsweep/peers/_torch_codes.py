"""What the PyTorch functions share. PyTorch has 8-bit forms of few operators, so the others dequantize, compute and
quantize; compiled, that is one kernel."""

from collections.abc import Callable
from typing import Any

import torch

from opsweep import Quantization, Unsupported

Case = dict[str, Any]
"""All that a kernel can name while it prepares."""
Tensors = dict[str, torch.Tensor]
Function = Callable[[Tensors], torch.Tensor]
Builder = Callable[[Case], Function | tuple[Function, str]]


def need(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Unsupported(otherwise)


def real(x: torch.Tensor, qinfo: Quantization | None) -> torch.Tensor:
    return x if qinfo is None else (x.float() - qinfo.offset) * qinfo.scale


def saturated(codes: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return codes.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def stored(y: torch.Tensor, p: Case) -> torch.Tensor:
    """A real result in the output's type."""
    if "clamp" in p:
        y = y.clamp(*p["clamp"])
    qinfo = p["out_qinfo"]
    if qinfo is None:
        return y.to(p["out_dtype"])
    return saturated(torch.round(y.float() * (1 / qinfo.scale)) + qinfo.offset, p["out_dtype"])
