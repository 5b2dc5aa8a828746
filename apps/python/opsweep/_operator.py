"""@opsweep.operator."""

import functools
import inspect
import math
import re
import typing
from collections.abc import Callable
from typing import Any, Literal

from ._types import type_name

Json = dict[str, Any]

_INPUT_FORM = 'write it as "rows x 2*width", "rows < classes" for indices, or "rows x width in 0:1" for a range'


def _size(text: str) -> Json:
    """A product, such as 2*width. Names ignore letter case, as every key does."""
    factors = [factor.strip().lower() for factor in text.split("*")]
    if not all(re.fullmatch(r"[1-9]\d*|[a-z]\w*", factor, re.ASCII) for factor in factors):
        raise ValueError(f"{text.strip()!r} is no size")
    numbers = [int(factor) for factor in factors if factor.isdigit()]
    return {"factor": math.prod(numbers), "dimensions": [factor for factor in factors if not factor.isdigit()]}


def _range(text: str) -> list[float]:
    ends = [float(end) for end in text.split(":")]
    if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ValueError(f"{text.strip()!r} is not LOW:HIGH")
    return ends


def _input(name: str, text: object) -> Json:
    try:
        if not isinstance(text, str):
            raise ValueError("it is no text")
        sizes, _, below = text.partition("<")
        sizes, *limits = re.split(r"(?:^|\s)in\s", sizes, maxsplit=1)
        is_scalar = sizes.strip() in ("", "scalar")
        return {
            "name": name,
            "shape": []
            if is_scalar
            else [_size(size) for size in re.split(r"\s[xX]\s|\N{MULTIPLICATION SIGN}", sizes)],
            "below": _size(below) if "<" in text else None,
            "range": _range(limits[0]) if limits else None,
        }
    except ValueError as error:
        raise ValueError(f"{name}={text!r}: {error}; {_INPUT_FORM}") from None


def _parameter(parameter: inspect.Parameter) -> Json:
    default = parameter.default
    if default is parameter.empty:
        raise TypeError(f"{parameter.name} needs dimensions in @opsweep.operator, or a default if it is a parameter")
    if not isinstance(default, bool | int | float | str):
        raise TypeError(f"the default of {parameter.name} must be a number, a boolean or a text, not {default!r}")
    listed = typing.get_args(parameter.annotation) if typing.get_origin(parameter.annotation) is Literal else ()
    choices = list(listed or [default]) if isinstance(default, str) else []
    spelled = repr(default) if isinstance(default, float) else default  # JSON has no infinity.
    return {"name": parameter.name, "default": spelled, "choices": choices}


class Operator:
    """An operator of the user's own. Calling it calls its reference."""

    defined: list["Operator"] = []

    def __init__(self, function: Callable[..., Any], inputs: dict[str, str], out: str, arrays: str | None) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name = function.__name__.lower()
        self.out = out
        self.arrays = arrays
        parameters = inspect.signature(function).parameters
        for name in inputs:
            if name not in parameters:
                raise TypeError(f"{function.__name__} has no argument {name} (it has: {', '.join(parameters)})")
        self.inputs = [_input(name, inputs[name]) for name in parameters if name in inputs]
        self.params = [_parameter(one) for name, one in parameters.items() if name not in inputs]
        sizes = [size for one in self.inputs for size in [*one["shape"], one["below"]] if size]
        self.dimensions: list[str] = list(dict.fromkeys(name for size in sizes for name in size["dimensions"]))
        # Keys are in lower case, and the user's functions need not be.
        self.spellings = {name.lower(): name for name in parameters}
        Operator.defined.append(self)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    def describe(self) -> Json:
        """For the program's user_operator.cpp."""
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        return {
            "name": self.name,
            "place": f"{code.co_filename}:{code.co_firstlineno}" if code else self.name,
            "summary": (inspect.getdoc(self.function) or "An operator of your own").splitlines()[0],
            "dimensions": self.dimensions,
            "inputs": [one | {"name": one["name"].lower()} for one in self.inputs],
            "params": [one | {"name": one["name"].lower()} for one in self.params],
        }


def operator(
    *, out: object = "", arrays: Literal["numpy", "torch"] | None = None, **inputs: str
) -> Callable[[Callable[..., Any]], Operator]:
    """Marks a function as the reference of a new operator. Each keyword gives the dimensions of one input.

    The reference is run in float64. It returns a PyTorch tensor, whose bound is then estimated, or (value, bound).
    It gets PyTorch tensors if PyTorch has been imported, unless `arrays` says otherwise.
    `out` is the output's type, if it is not that of the inputs.
    """
    if not inputs:
        raise TypeError('opsweep.operator needs the dimensions of each input, as in x="rows x width"')
    if arrays not in (None, "numpy", "torch"):
        raise ValueError(f'arrays is {arrays!r} (use "numpy" or "torch")')
    if type_name(out) not in ("", "f32", "f16", "bf16"):
        raise ValueError(f'out is {out!r} (use "f32", "f16" or "bf16")')
    return lambda function: Operator(function, inputs, type_name(out), arrays)
