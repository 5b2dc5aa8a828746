"""The process that answers for a user's operators. The program's reference_process.cpp asks it.

A request is a line with the operator, its parameters, and the type and shape of each input.

    dataset  The reply is a dataset.
    output   The reply has the output's dtype and shape and the kind of bound, or "rejected" with a reason.
    values   Each input follows as doubles. After the reply come two doubles for each element: its value and its bound.

Any reply may instead be {"error": text}, which ends the program.
"""

import sys
from typing import Any

import numpy as np

from .._operator import Operator
from .contents import Contents
from .edge_cases import Sizes, dataset_for
from .messages import Channel, Mistake, one_line, with_traceback

Json = dict[str, Any]


class Reference:
    """Calls one operator's function on arrays of float64 and int64."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.uses_torch = operator.arrays == "torch" or (operator.arrays is None and "torch" in sys.modules)
        self._has_products = False  # In the latest call.
        self._latest_estimates: dict[tuple[int, str], np.ndarray] = {}

    def _arguments(self, params: Json, inputs: list[np.ndarray]) -> Json:
        named = {
            described["name"]: array.astype(np.int64) if described["below"] else array
            for described, array in zip(self.operator.inputs, inputs, strict=True)
        }
        return named | {self.operator.spellings[key]: value for key, value in params.items()}

    def _call(self, params: Json, inputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None, int]:
        """The value, its bound if the function gives one, and a measure of the work."""
        arguments = self._arguments(params, inputs)
        if self.uses_torch:
            from .estimate import exact_run

            result, work, self._has_products = exact_run(self.operator.function, arguments)
        else:
            with np.errstate(all="ignore"):
                result = self.operator.function(**arguments)
            work = 10 * sum(array.size for array in inputs)
        name = self.operator.name
        is_pair = isinstance(result, tuple) and len(result) == 2
        value, bound = result if is_pair else (result, None)
        if not isinstance(value, np.ndarray | np.generic):
            raise Mistake(f"{name} must return one tensor, or (value, bound); stack several outputs into one")
        if bound is None and not self.uses_torch:
            raise Mistake(f"{name} must return (value, bound), or be written in PyTorch so that its bound is estimated")
        if bound is not None and (np.ndim(bound) > value.ndim or np.any(np.asarray(bound) < 0)):
            raise Mistake(
                f"{name} returns two values, so the second is a bound, but it is negative or has another shape"
            )
        return np.asarray(value), None if bound is None else np.broadcast_to(bound, value.shape), work

    def _placeholders(self, shapes: list[list[int]]) -> list[np.ndarray]:
        """Inputs that any reference can take."""
        return [
            np.full(shape, 0.0 if one["below"] else sum(one["range"] or (1, 1)) / 2)
            for one, shape in zip(self.operator.inputs, shapes, strict=True)
        ]

    def output(self, request: Json) -> Json:
        types = [
            one["dtype"] for one, own in zip(request["inputs"], self.operator.inputs, strict=True) if not own["below"]
        ]
        for dtype in types:
            if dtype not in ("f32", "f16", "bf16"):
                return {"rejected": f"an input cannot be {dtype} (use f32, f16 or bf16)"}
        try:
            value, bound, _ = self._call(
                request["params"], self._placeholders([one["shape"] for one in request["inputs"]])
            )
        except Mistake:
            raise
        except Exception as error:
            return {"rejected": "its reference raised " + one_line(error)}
        dtype = "s32" if value.dtype.kind in "biu" else self.operator.out or (types + ["f32"])[0]
        return {"dtype": dtype, "shape": value.shape, "bound": "estimated" if bound is None else "given"}

    def _estimate(self, params: Json, inputs: list[np.ndarray], value: np.ndarray, allowed: Json) -> np.ndarray:
        """A failure is judged again under other arithmetics, most of which give the same bound."""
        from .estimate import estimated_bound

        allowed = allowed | {"judges_special": True} | ({} if self._has_products else {"operands": "exact"})
        key = (hash(tuple(array.tobytes() for array in inputs)), repr((params, allowed, [x.shape for x in inputs])))
        if key not in self._latest_estimates:
            self._latest_estimates = dict(list(self._latest_estimates.items())[-3:])
            self._latest_estimates[key] = estimated_bound(
                self.operator, self._arguments(params, inputs), value, allowed
            )
        return self._latest_estimates[key]

    def values(self, request: Json, inputs: list[np.ndarray]) -> np.ndarray:
        params, allowed = request["params"], request["allowed"]
        value, bound, _ = self._call(params, inputs)
        if value.size != request["elements"]:
            raise Mistake(f"the shape of the result of {self.operator.name} must not depend on the data")
        if bound is None:
            bound = self._estimate(params, inputs, value, allowed)
        unjudged = np.isnan(bound) | (~np.isfinite(value) & (not allowed["judges_special"]))
        return np.stack([value, np.where(unjudged, np.inf, bound)], -1).astype(np.float64)

    def dataset(self) -> Json:
        def work_at(sizes: Sizes) -> int | None:
            shapes = [
                [size["factor"] * int(np.prod([sizes[name] for name in size["dimensions"]])) for size in one["shape"]]
                for one in self.operator.inputs
            ]
            try:
                return self._call({}, self._placeholders(shapes))[2]
            except Mistake:
                raise
            except Exception:
                return None

        return dataset_for(self.operator, work_at)


def _read_inputs(request: Json, channel: Channel) -> list[np.ndarray]:
    inputs = [np.empty(one["shape"]) for one in request["inputs"]]
    for array in inputs:
        channel.reader.readinto(array.reshape(-1).view(np.uint8).data)
    return inputs


def serve_references(contents: Contents, channel: Channel) -> None:
    references = {name: Reference(operator) for name, operator in contents.operators.items()}
    while (request := channel.receive()) is not None:
        reference = references[request["op"]]
        try:
            if request["request"] != "values":
                channel.send(reference.output(request) if request["request"] == "output" else reference.dataset())
                continue
            pairs = reference.values(request, _read_inputs(request, channel))
        except ConnectionError:
            raise
        except BaseException as error:
            place = "" if isinstance(error, Mistake) else f"the reference of {request['op']} raised "
            channel.send({"error": place + with_traceback(error)})
            continue
        channel.send({})
        channel.socket.sendall(pairs.reshape(-1).data)
