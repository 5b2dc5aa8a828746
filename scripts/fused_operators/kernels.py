"""The operator that $FUSED_OPERATOR names, with its kernels: eager, compiled, and each fault.

Each call also notes in $FUSED_LOG what the usual tolerances say of the same output.
"""

import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Any, Literal

import opsweep
import torch
from operators import OPERATORS, Function

# (rtol, atol): the usual choice for allclose, and the defaults of torch.testing.assert_close.
TOLERANCES = {
    "allclose": {torch.float32: (1e-2, 1e-2), torch.bfloat16: (1e-2, 1e-2)},
    "assert_close": {torch.float32: (1.3e-6, 1e-5), torch.bfloat16: (1.6e-2, 1e-5)},
}

torch.backends.cudnn.allow_tf32 = False
function, dimensions, _ = OPERATORS[os.environ["FUSED_OPERATOR"]]
device: Literal["cpu", "cuda"] = "cuda" if torch.cuda.device_count() > 0 else "cpu"


def without_fault(wrapper: Any, name: str) -> Function:
    signature = inspect.signature(function)
    wrapper.__signature__ = signature.replace(parameters=[signature.parameters[name] for name in dimensions])
    wrapper.__name__ = name
    return wrapper


reference = opsweep.operator(**dimensions)(without_fault(lambda **inputs: function(**inputs), function.__name__))


@functools.cache
def compiled() -> Function:
    from torch import _dynamo
    from torch.fx.experimental import _config

    _dynamo.config.recompile_limit = _dynamo.config.accumulated_recompile_limit = 1000  # Beyond it, it runs eagerly.
    _config.use_duck_shape = False
    return torch.compile(function, dynamic=True, fullgraph=True)


def add_kernel(name: str, compute: Callable[..., torch.Tensor]) -> None:
    def logged(**given: Any) -> torch.Tensor:
        result = compute(**given)
        exact = function(**{key: x.double() if x.is_floating_point() else x for key, x in given.items()})
        close = {
            rule: torch.allclose(result.double(), exact, *by_type[result.dtype], equal_nan=True)
            for rule, by_type in TOLERANCES.items()
        }
        with open(os.environ["FUSED_LOG"], "a") as log:
            print(json.dumps({"variant": name, "dtype": str(result.dtype), **close}), file=log)
        return result

    opsweep.kernel(reference, arrays="torch", device=device)(without_fault(logged, name))


add_kernel("eager", function)
if os.environ["FUSED_COMPILE"] == "True":
    add_kernel("compiled", lambda **inputs: compiled()(**inputs))
for number in (1, 2):
    add_kernel(f"fault_{number}", functools.partial(function, fault=number))
