"""The kind of step of each PyTorch operator, by its name. One that is not listed is opened by its decomposition."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

Arguments = Sequence[Any]

# They move, pick or make values, and round nothing. So do all views.
EXACT = frozenset(
    """
    _local_scalar_dense _unsafe_index _unsafe_view abs amax amin arange broadcast_in_dim cat ceil clamp clamp_max
    clamp_min clone constant_pad_nd copy copysign cummax cummin embedding empty empty_like empty_strided eye fill flip
    floor full full_like gather hardtanh index index_copy index_put index_select lift_fresh_copy masked_fill max
    max_pool2d_with_indices maximum min minimum nan_to_num neg new_empty new_full new_ones new_zeros ones ones_like relu
    repeat roll round scalar_tensor scatter select_scatter sgn sign slice_scatter sort stack threshold topk tril triu
    trunc where zero zeros zeros_like
    """.split()
)

COMPARISONS = frozenset({"all", "any", "argmax", "argmin", "eq", "ge", "gt", "isinf", "isnan", "le", "lt", "ne"})

# One operation, or one function of a maths library.
ROUNDED = frozenset(
    """
    acos acosh add asin asinh atan atan2 atanh cos cosh div erf erfc exp exp2 expm1 fmod linspace log log10 log1p log2
    mul pow reciprocal remainder rsqrt rsub sigmoid sin sinh sqrt sub tan tanh
    """.split()
)

# `functions` of an arithmetic applies to these.
APPROXIMATED = frozenset({"erf", "exp", "exp2", "sigmoid", "tanh"})
# Kernels compute these from 2^(x log2 e), which rounds the argument once more.
EXPONENTIAL = frozenset({"exp", "sigmoid"})
CASTS = frozenset({"_to_copy", "convert_element_type"})


def _reduced(arguments: Arguments, result: torch.Tensor) -> int:
    return arguments[0].numel() // max(result.numel(), 1)


def _along_dimension(arguments: Arguments, result: torch.Tensor) -> int:
    return arguments[0].shape[arguments[1]] if arguments[0].dim() else 1


def _depth_of(index: int) -> Callable[[Arguments, torch.Tensor], int]:
    return lambda arguments, result: arguments[index].shape[-1]


# Each gives the number of terms of one result. The same step on magnitudes gives the sum of theirs.
SUMS: dict[str, Callable[[Arguments, torch.Tensor], int]] = {
    "sum": _reduced,
    "mean": _reduced,
    "prod": _reduced,
    "cumsum": _along_dimension,
    "cumprod": _along_dimension,
    "mm": _depth_of(0),
    "bmm": _depth_of(0),
    "mv": _depth_of(0),
    "dot": _depth_of(0),
    "addmm": _depth_of(1),
    "addmv": _depth_of(1),
    "baddbmm": _depth_of(1),
    "convolution": lambda arguments, result: arguments[1][0].numel(),
    "avg_pool2d": lambda arguments, result: math.prod(arguments[1]),
    "index_add": lambda arguments, result: arguments[2].numel(),
    "scatter_add": lambda arguments, result: arguments[2].shape[arguments[1]],
}

# Which arguments are the factors that `operands` of an arithmetic rounds.
FACTORS = dict.fromkeys(("mm", "bmm", "mv", "dot", "convolution"), (0, 1)) | dict.fromkeys(
    ("addmm", "addmv", "baddbmm"), (1, 2)
)


def _variance_and_mean(
    x: torch.Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    mean = x.mean(dim, keepdim=True)
    squares = (x - mean).square().sum(dim, keepdim=keepdim)
    count = x.numel() // mean.numel() - (1 if correction is None else correction)
    return squares / count, mean.view(squares.shape)


def _deviation_and_mean(*arguments: Any, **named: Any) -> tuple[torch.Tensor, torch.Tensor]:
    variance, mean = _variance_and_mean(*arguments, **named)
    return variance.sqrt(), mean


# PyTorch's own leave a variance closed, and with it the cancellation in x - mean.
OWN_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "var_mean": _variance_and_mean,
    "var": lambda *arguments, **named: _variance_and_mean(*arguments, **named)[0],
    "std_mean": _deviation_and_mean,
    "std": lambda *arguments, **named: _deviation_and_mean(*arguments, **named)[0],
}
