"""Makes kernels of the PyTorch functions, on CUDA if there is a device, and otherwise on the CPU."""

from collections.abc import Callable
from typing import Any, Literal

import torch

import opsweep

from . import _torch_transformers, _torch_vision
from ._torch_codes import Builder, Function, Tensors


def _compiled(function: Function) -> Function:
    def alone(tensors: Tensors) -> torch.Tensor:
        return function(tensors)

    alone.__code__ = alone.__code__.replace()  # The compiler's cache is keyed by code, so each case gets its own.
    return torch.compile(alone, dynamic=False)


def _kernel_from(build: Builder, compiled: bool) -> Callable[..., Any]:
    def default(**case: Any) -> tuple[Callable[..., torch.Tensor], str]:
        if isinstance(case["dtype"], str):
            raise opsweep.Unsupported(f"PyTorch has no {case['dtype']}")
        built = build(case)
        function, arithmetic = built if isinstance(built, tuple) else (built, "")
        function = _compiled(function) if compiled else function

        def call(**tensors: torch.Tensor) -> torch.Tensor:
            try:
                return function(tensors)
            except (NotImplementedError, IndexError) as error:
                raise opsweep.Unsupported(str(error).partition("\n")[0]) from None

        return call, arithmetic

    return default


def add_kernels(compiled: bool) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # It would miss the f32 bounds.
    if compiled:
        from torch import _dynamo

        _dynamo.config.accumulated_recompile_limit = 1 << 20
    # Unlike is_available, counting does not start CUDA, so runners can still be forks.
    device: Literal["cpu", "cuda"] = "cuda" if torch.cuda.device_count() > 0 else "cpu"
    for op, build in (_torch_vision.OPERATORS | _torch_transformers.OPERATORS).items():
        opsweep.kernel(op, arrays="torch", device=device, prepares=True)(_kernel_from(build, compiled))
