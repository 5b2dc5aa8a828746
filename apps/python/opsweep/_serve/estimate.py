"""Estimates how far a sound kernel may be from a reference that is written in PyTorch.

The reference is run many times in float64, while each step's result is moved at random by as much as rounding could
move it. The spread of each output element then shows its sensitivity, cancellation included. docs/python.md has the
rule.
"""

import contextlib
import math
import os
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from .._operator import Operator
from . import steps
from .messages import Mistake

RUNS = 24
MARGIN = 10  # Times the RMS deviation.
# The runs move results this many times too far, and the deviations are divided by it. That changes nothing where the
# reference is smooth. Where rounding can tip a choice, such as which logit is largest, it makes some runs tip it.
EXAGGERATION = 4
U = 2.0**-24
# The cost of starting a step, in elements.
STEP_WORK = 1000
MOST_DEPTH = 12  # Of decompositions within decompositions, some of which go round in circles.


class Format(NamedTuple):
    half_ulp: float  # Of a value from 1 to 2.
    smallest_normal: float
    max_exponent: int  # 2 to this power overflows.


FORMATS = {
    "f32": Format(U, 2.0**-126, 128),
    "f16": Format(2.0**-11, 2.0**-14, 16),
    "bf16": Format(2.0**-8, 2.0**-126, 128),
    "tf32": Format(2.0**-10, 2.0**-126, 128),  # Tensor cores may truncate, by a whole ulp.
}
CAST_FORMATS = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
_EXPONENT_BITS = 0x7FF << 52


def _is_float(value: object) -> TypeGuard[torch.Tensor]:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _each_float(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        changed = [_each_float(change, item) for item in value]
        return changed if isinstance(value, list) else tuple(changed)
    return change(value) if _is_float(value) else value


def _half_ulps(x: torch.Tensor, form: Format) -> torch.Tensor:
    binades = (x.view(torch.int64) & _EXPONENT_BITS).view(torch.float64)
    return binades.clamp_(form.smallest_normal, 2.0**form.max_exponent).mul_(form.half_ulp)


class InFloat64(TorchDispatchMode):
    """Keeps every step in float64, whatever types the reference asks for, and counts the work."""

    def __init__(self) -> None:
        super().__init__()
        self.work = 0
        self.has_products = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first step imports the compiler, which takes seconds.

    def __torch_dispatch__(self, step: Any, types: Any, arguments: Any = (), named: Any = None) -> Any:
        named = dict(named or {})
        name = step.overloadpacket.__name__.removesuffix("_")
        if torch.Tag.nondeterministic_seeded in step.tags:
            raise Mistake(f"a reference cannot be random, but this one calls {name}")
        asked = named.get("dtype")
        if asked is not None and asked.is_floating_point:
            named["dtype"] = torch.float64
        if not step._schema.is_mutable and not step.is_view:
            arguments = _each_float(lambda x: x if x.dtype == torch.float64 else x.double(), arguments)
        return self.take(step, name, arguments, named, asked)

    def take(self, step: Any, name: str, arguments: Any, named: dict[str, Any], asked: torch.dtype | None) -> Any:
        result = step(*arguments, **named)
        self.has_products |= name in steps.FACTORS
        self.work += STEP_WORK + (result.numel() if _is_float(result) and not step.is_view else 0)
        if name in steps.CASTS and asked is not None and asked.is_floating_point and asked.itemsize == 1:
            return result.to(asked).double()  # Rounding to 8 bits is part of what is computed.
        return result


class Perturbed(InFloat64):
    """Moves the result of each step."""

    def __init__(self, allowed: dict[str, Any], run: int, without_rule: set[str]) -> None:
        super().__init__()
        self._allowed = allowed
        self._random = random.Random(run)
        self._checks_overflow = run == 0
        self._without_rule = without_rule
        self._depth = 0

    def _moved(self, x: torch.Tensor, most: torch.Tensor, key: torch.Tensor | None = None) -> torch.Tensor:
        """Equal values move alike, as they round alike: a hash of their bits takes the place of a random number."""
        hashes = (x if key is None else key).view(torch.int64) * (self._random.getrandbits(63) | 1)
        return torch.addcmul(x, most, hashes, value=EXAGGERATION * 2.0**-63)

    def _stored(self, x: torch.Tensor, name: str) -> torch.Tensor:
        return self._overflowed(self._moved(x, _half_ulps(x, FORMATS[name])), name)

    def _overflowed(self, x: torch.Tensor, name: str) -> torch.Tensor:
        """One run is enough to find the elements that no kernel can get right."""
        scale = 2.0 ** (1024 - FORMATS[name].max_exponent)
        return x * scale / scale if self._checks_overflow else x

    def _rounded(self, x: torch.Tensor, more: Any = FORMATS["f32"].smallest_normal, key: Any = None) -> torch.Tensor:
        most = x.abs().clamp_(max=2.0**128).mul_(4 * U).add_(more)
        return self._overflowed(self._moved(x, most, key), "f32")

    def _sum(self, step: Any, name: str, arguments: Any, named: dict[str, Any]) -> torch.Tensor:
        operands = self._allowed["operands"] if name in steps.FACTORS else "exact"
        if operands == "int8":
            self._without_rule.add(f"{name} under operands=int8")
        elif operands != "exact":
            factors = steps.FACTORS[name]
            arguments = [self._stored(x, operands) if i in factors else x for i, x in enumerate(arguments)]
        magnitudes = step(*_each_float(torch.abs, arguments), **named).abs().nan_to_num(0, 0)
        result = step(*arguments, **named)
        if not _is_float(result):
            return result
        most = magnitudes * (math.sqrt(steps.SUMS[name](arguments, result)) * FORMATS[self._allowed["sums"]].half_ulp)
        if operands == "tf32":
            most += _half_ulps(result, FORMATS["tf32"])  # Truncated factors all err towards 0.
        return self._rounded(result, most, key=magnitudes + result.abs())

    def _opened(self, step: Any, name: str, arguments: Any, named: dict[str, Any]) -> Any:
        decomposition = steps.OWN_DECOMPOSITIONS.get(name) or decomposition_table.get(step)
        if self._depth < MOST_DEPTH:
            self._depth += 1
            try:
                with self:
                    # Some steps are only other steps under another name.
                    result = step.decompose(*arguments, **named)
                    if result is NotImplemented and decomposition is not None:
                        result = decomposition(*arguments, **named)
            finally:
                self._depth -= 1
            if result is not NotImplemented:
                return result
        result = step(*arguments, **named)
        _each_float(lambda _: self._without_rule.add(name), result)
        return _each_float(self._rounded, result)

    def _inexact(self, step: Any, name: str, arguments: Any, named: dict[str, Any]) -> Any:
        if name in steps.SUMS:
            return self._sum(step, name, arguments, named)
        if name not in steps.ROUNDED:
            return self._opened(step, name, arguments, named)
        if name in steps.EXPONENTIAL and not step._schema.is_mutable:
            arguments = _each_float(lambda x: self._stored(x, "f32"), arguments)
        result = step(*arguments, **named)
        relative, absolute = self._allowed["functions"]
        if name in steps.APPROXIMATED and (relative or absolute):
            return self._rounded(result, result.abs().nan_to_num(0, 0) * relative + absolute)
        return _each_float(self._rounded, result)

    def take(self, step: Any, name: str, arguments: Any, named: dict[str, Any], asked: torch.dtype | None) -> Any:
        accumulates = name == "index_put" and len(arguments) > 3 and arguments[3]
        is_view = step.is_view or torch.Tag.inplace_view in step.tags
        if is_view or name in steps.COMPARISONS or (name in steps.EXACT and not accumulates):
            return step(*arguments, **named)
        if name in steps.CASTS:
            result = super().take(step, name, arguments, named, asked)
            return self._stored(result, CAST_FORMATS[asked]) if asked in CAST_FORMATS else result
        target = named.get("out", arguments[0]) if step._schema.is_mutable else None
        if _is_float(target) and "out" not in named:
            arguments = (target.clone(), *arguments[1:])
        result = self._inexact(step, name, arguments, named)
        if self._depth == 0 and self._allowed["steps"] != "f32":
            result = _each_float(lambda x: self._stored(x, self._allowed["steps"]), result)
        return target.copy_(result) if _is_float(target) else result


@contextlib.contextmanager
def _reference_setting(arguments: dict[str, Any]) -> Iterator[None]:
    elements = sum(value.size for value in arguments.values() if isinstance(value, np.ndarray))
    threads = len(os.sched_getaffinity(0)) if elements > 1 << 20 else 1
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float64)
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
        yield


def _run(function: Callable[..., Any], arguments: dict[str, Any], mode: InFloat64) -> Any:
    # Copies, since a reference may work in place.
    tensors = {name: torch.tensor(value) for name, value in arguments.items() if isinstance(value, np.ndarray)}
    with mode:
        return function(**(arguments | tensors))


def exact_run(function: Callable[..., Any], arguments: dict[str, Any]) -> tuple[Any, int, bool]:
    """The function's result with arrays for its tensors, the work that it took, and whether it multiplied matrices."""
    mode = InFloat64()
    with _reference_setting(arguments):
        result = _run(function, arguments, mode)

    def as_array(value: object) -> object:
        return value.numpy() if isinstance(value, torch.Tensor) else value

    return tuple(map(as_array, result)) if isinstance(result, tuple) else as_array(result), mode.work, mode.has_products


_warned_of: set[tuple[str, str]] = set()


def estimated_bound(
    operator: Operator, arguments: dict[str, Any], value: np.ndarray, allowed: dict[str, Any]
) -> np.ndarray:
    """It is NaN where a step may overflow, or where the runs disagree on whether the value is finite."""
    exact = torch.tensor(value, dtype=torch.float64)
    squares, largest = torch.zeros_like(exact), torch.zeros_like(exact)
    without_rule: set[str] = set()
    with _reference_setting(arguments):
        for run in range(RUNS):
            result = _run(operator.function, arguments, Perturbed(allowed, run, without_rule))
            agree = (result == exact) | (result.isnan() & exact.isnan())
            deviation = (result - exact).abs().masked_fill_(agree, 0)
            squares.addcmul_(deviation, deviation)
            largest = torch.maximum(largest, deviation)
    for name in sorted(without_rule):
        if (operator.name, name) not in _warned_of:
            _warned_of.add((operator.name, name))
            print(
                f"opsweep: warning: {operator.name} uses {name}, which has no rule for its error. It counts as one "
                "rounded operation, so a sound kernel may fail; write it in simpler steps, or return (value, bound).",
                file=sys.stderr,
            )
    bound = torch.maximum(MARGIN / EXAGGERATION * (squares / RUNS).sqrt(), largest)
    return bound.nan_to_num(math.nan, math.nan).numpy()
