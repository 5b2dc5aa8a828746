"""Which cases a kernel takes, and the arguments that it gets for one.

A kernel that has never heard of a parameter would ignore it, and fail. So it is given only what it names, and a case
that depends on anything else is unsupported.
"""

from collections.abc import Callable
from typing import Any

from .._kernel import Arguments, Kernel, Unsupported
from .._types import ARRAY_TYPE_NAMES
from .arrays import Array, Arrays, Tensor
from .messages import Mistake, as_argument

Case = dict[str, Any]
"""As spelled_case.h describes it."""


def _spelled(kernel: Kernel, key: str) -> str:
    return kernel.operator.spellings.get(key, key) if kernel.operator else key


def _check_inputs_are_named(kernel: Kernel, case: Case, names: frozenset[str]) -> None:
    for tensor in case["tensors"][:-1]:
        if _spelled(kernel, tensor["name"]) not in names:
            raise Unsupported(f"{kernel.name} does not name the input {tensor['name']}")


def check_takes(kernel: Kernel, case: Case) -> None:
    """Raises Unsupported unless the kernel heeds all that the case sets."""
    tensors, names = case["tensors"], kernel.arguments.names
    dtype = next((tensor["dtype"] for tensor in tensors if not kernel.operator or tensor["dtype"] != "s32"), "s32")
    if kernel.dtypes and dtype not in kernel.dtypes:
        raise Unsupported(f"the dtypes of {kernel.name} leave out {dtype}")
    if kernel.arguments.takes_all:
        return
    if dtype not in ARRAY_TYPE_NAMES and not kernel.dtypes and "dtype" not in names:
        raise Unsupported(f"{kernel.name} neither names dtype nor has {dtype} in its dtypes")
    if any(tensor["qinfo"] for tensor in tensors) and not any(name.endswith("qinfo") for name in names):
        raise Unsupported(f"the case is quantized, and {kernel.name} does not name qinfo")
    heeded = {*names, *(tensor.get("enabled_by") for tensor in tensors)}
    if "out" in names:
        heeded |= {"out_dtype", "out_shape"}
    for key in case["changed"]:
        if _spelled(kernel, key) not in heeded and not (kernel.operator and key.endswith("_dtype")):
            raise Unsupported(f"the case sets {key}, which {kernel.name} does not name")
    if not kernel.prepares:
        _check_inputs_are_named(kernel, case, names)


def _values_by_name(kernel: Kernel, case: Case, arrays: Arrays, threads: int) -> dict[str, Any]:
    """All that a kernel can ask for, but for the tensors themselves."""
    values = {_spelled(kernel, key): as_argument(value) for key, value in case["params"].items()}
    for index, tensor in enumerate(case["tensors"]):
        dtype = arrays.dtype(tensor["dtype"]) if tensor["dtype"] in ARRAY_TYPE_NAMES else tensor["dtype"]
        fields = {"dtype": dtype, "shape": tuple(tensor["shape"]), "qinfo": as_argument(tensor["qinfo"])}
        values.update({f"{tensor['name']}_{field}": value for field, value in fields.items()})
        if index == 0:
            values.update(fields)
    return values | {"threads": threads}


def _chosen(arguments: Arguments, values: dict[str, Any]) -> dict[str, Any]:
    """What does not apply to a case is None, unless the function has a default for it."""
    named = {name: value for name, value in values.items() if arguments.takes_all or name in arguments.names}
    return dict.fromkeys(arguments.required) | named


class Binding:
    """A kernel that is prepared for a case."""

    def __init__(self, kernel: Kernel, case: Case, arrays: Arrays, threads: int, constants: dict[int, Array]) -> None:
        """`constants` has the memory of those inputs, by their index."""
        self.arrays = arrays
        self.threads = threads
        self.arithmetic = kernel.arithmetic
        self.tensors: list[Tensor] = case["tensors"]
        # Whether the last result was a view, whose copy into the output is then part of the timed call.
        self._leaves_work = False
        self._widens_indices = kernel.operator is not None
        self._names = [_spelled(kernel, tensor["name"]) for tensor in self.tensors]
        self._function: Any = kernel.function
        self._arguments = kernel.arguments
        values = _values_by_name(kernel, case, arrays, threads)
        if kernel.prepares:
            self._prepare(kernel, case, values, constants)
            values = {name: value for name, value in values.items() if name in self._arguments.names}
        self._values = _chosen(self._arguments, values)
        if kernel.operator:
            self._allow_narrow_steps()

    def _allow_narrow_steps(self) -> None:
        """A kernel of a user's operator may by default store each step in its tensors' type, as PyTorch does."""
        narrow = sorted(tensor["dtype"] for tensor in self.tensors if tensor["dtype"] in ("bf16", "f16"))
        declared = self.arithmetic.strip().lower()
        if narrow and "steps" not in declared:
            self.arithmetic = ("" if declared in ("", "default") else declared + ",") + "steps=" + narrow[0]

    def _prepare(self, kernel: Kernel, case: Case, values: dict[str, Any], constants: dict[int, Array]) -> None:
        for index, name in enumerate(self._names):
            if name in kernel.arguments.names and index not in constants:
                raise Unsupported(f"{kernel.name} takes {name} while it prepares, but that is no constant here")
        given = {self._names[i]: self.arrays.view(memory, self.tensors[i]) for i, memory in constants.items()}
        self._function = kernel.function(**_chosen(kernel.arguments, values | given))
        if isinstance(self._function, tuple) and len(self._function) == 2:
            self._function, self.arithmetic = self._function
        if not callable(self._function):
            raise Mistake(f"{kernel.name} has prepares=True, so it must return a function")
        self._arguments = Arguments.of(self._function)
        if not self._arguments.takes_all:
            _check_inputs_are_named(kernel, case, kernel.arguments.names | self._arguments.names)

    def bind(self, memories: list[Array]) -> tuple[Callable[[], None], Callable[[], None]]:
        """Gives the call, which is timed, and what then brings its result into the output."""
        *inputs, out = (self.arrays.view(*pair) for pair in zip(memories, self.tensors, strict=True))
        if self._widens_indices:
            inputs = [
                self.arrays.as_int64(array) if tensor["dtype"] == "s32" else array
                for array, tensor in zip(inputs, self.tensors, strict=False)
            ]
        takes = self._arguments
        named = {
            name: array
            for name, array in zip(self._names, inputs, strict=False)
            if takes.takes_all or name in takes.names
        }
        arguments = self._values | named
        function = self._function
        if "out" in takes.names:
            arguments["out"] = out
            return lambda: function(**arguments), lambda: None

        results: list[object] = []

        def call() -> None:
            results.append(function(**arguments))
            if self._leaves_work:
                store()

        def store() -> None:
            while results:
                result = self.arrays.checked(results.pop(), out)
                self._leaves_work = not self.arrays.is_dense_and_own(result, inputs)
                self.arrays.store(result, out)

        return call, store
