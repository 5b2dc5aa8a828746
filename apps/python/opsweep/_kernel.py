"""@opsweep.kernel."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from ._operator import Operator
from ._site import current_site
from ._types import type_name


class Unsupported(Exception):
    """A kernel raises it, with the reason, for a case that it does not cover."""


class Quantization(NamedTuple):
    """A code stands for (code - offset) * scale."""

    scale: float
    offset: int


class Arguments(NamedTuple):
    """What a function takes. Everything is passed by name."""

    names: frozenset[str]
    required: tuple[str, ...]
    takes_all: bool

    @staticmethod
    def of(function: Callable[..., Any]) -> "Arguments":
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise TypeError(f"{function!r} has no signature; wrap it in a function that names its arguments") from None
        for one in parameters:
            if one.kind in (one.POSITIONAL_ONLY, one.VAR_POSITIONAL):
                raise TypeError(f"arguments are passed by name, so the function cannot take {one}")
        named = [one for one in parameters if one.kind != one.VAR_KEYWORD]
        required = tuple(one.name for one in named if one.default is one.empty)
        return Arguments(frozenset(one.name for one in named), required, len(named) < len(parameters))


class Kernel:
    """A function that computes an operator. Calling it calls the function."""

    defined: list["Kernel"] = []

    def __init__(
        self,
        function: Callable[..., Any],
        op: str | Operator,
        arrays: str,
        device: str,
        dtypes: list[str],
        arithmetic: str,
        prepares: bool,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name: str = getattr(function, "__name__", "kernel")
        self.operator = op if isinstance(op, Operator) else None
        self.op = op.name if isinstance(op, Operator) else op
        self.arrays = arrays
        self.device = device
        self.dtypes = dtypes
        self.arithmetic = arithmetic
        self.prepares = prepares
        self.arguments = Arguments.of(function)
        self.site = current_site()
        Kernel.defined.append(self)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)


def kernel(
    op: str | Operator,
    *,
    arrays: Literal["numpy", "torch"] = "numpy",
    device: Literal["cpu", "cuda"] = "cpu",
    dtypes: Iterable[object] = (),
    arithmetic: str = "",
    prepares: bool = False,
) -> Callable[[Callable[..., Any]], Kernel]:
    """Marks a function as a kernel of `op`: an operator's name, or an @opsweep.operator.

    The function names the inputs and parameters that it heeds, and returns the result, or fills `out`.
    `dtypes` lists the types of the first input that it takes. `arithmetic` declares what it needs, as "operands=tf32".
    With `prepares`, it is called once for a case, outside the clock, and returns the function that is judged,
    or that and the arithmetic for this case.
    """
    if not isinstance(op, str | Operator):
        raise TypeError('opsweep.kernel needs an operator, as in @opsweep.kernel("softmax")')
    if arrays not in ("numpy", "torch"):
        raise ValueError(f'arrays is {arrays!r} (use "numpy" or "torch")')
    if device not in ("cpu", "cuda"):
        raise ValueError(f'device is {device!r} (use "cpu" or "cuda")')
    if device == "cuda" and arrays != "torch":
        raise ValueError('device="cuda" needs arrays="torch"')
    names = [type_name(dtype) for dtype in (dtypes.split(",") if isinstance(dtypes, str) else dtypes)]
    return lambda function: Kernel(function, op, arrays, device, names, arithmetic, prepares)
