"""The kernels and operators that a file holds."""

import sys
import sysconfig
from pathlib import Path
from typing import Any

from .._kernel import Kernel
from .._loading import load_file, module_name
from .._operator import Operator
from .messages import Mistake


class Contents:
    """Those that the file defines, and those that it imports by name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        before = set(sys.modules)
        named = list(vars(load_file(path, module_name(path))).values())
        own = [kernel for kernel in Kernel.defined if kernel.site.file == str(path)]
        self.kernels = list(dict.fromkeys(own + [value for value in named if isinstance(value, Kernel)]))
        operators = [value for value in named if isinstance(value, Operator)]
        operators += [kernel.operator for kernel in self.kernels if kernel.operator]
        self.operators = {operator.name: operator for operator in operators}
        files = {getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in set(sys.modules) - before}
        libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
        self.sources = sorted(
            file for file in files if file and Path(file).is_file() and not file.startswith(libraries)
        )

        if not self.kernels and not self.operators:
            raise Mistake("it has no kernel: mark a function with @opsweep.kernel")
        if len({kernel.device for kernel in self.kernels}) > 1:
            raise Mistake("it has kernels for both cpu and cuda; a file is one backend, so give each device its own")
        # Here and not in each runner, so that a missing one is reported once, and the forks need not wait for them.
        __import__("numpy")
        if any(one.arrays == "torch" for one in self.kernels) or any(one.arrays == "torch" for one in operators):
            __import__("torch")

    def kernels_of(self, op: str) -> dict[str, Kernel]:
        """By the name of their variant."""
        found: dict[str, Kernel] = {}
        for kernel in self.kernels:
            if kernel.op == op:
                found[f"{kernel.name}_{len(found) + 1}" if kernel.name in found else kernel.name] = kernel
        return found

    def shadowed(self) -> list[str]:
        """A warning for each operator that has kernels which a sweep may never reach."""
        warnings = []
        for op in dict.fromkeys(kernel.op for kernel in self.kernels):
            kernels = self.kernels_of(op)
            types = [dtype for kernel in kernels.values() for dtype in kernel.dtypes]
            apart = all(kernel.dtypes for kernel in kernels.values()) and len(set(types)) == len(types)
            if len(kernels) > 1 and not apart:
                warnings.append(
                    f"{op} has the kernels {', '.join(kernels)}. "
                    "The first that takes a case runs it; --variant all runs each."
                )
        return warnings

    def describe(self) -> dict[str, Any]:
        """For the program's python_file.cpp."""
        return {
            "sources": self.sources,
            "operators": [operator.describe() for operator in self.operators.values()],
            "kernels": [_describe_kernel(kernel) for kernel in self.kernels],
        }


def _describe_kernel(kernel: Kernel) -> dict[str, Any]:
    keys = {spelled: key for key, spelled in kernel.operator.spellings.items()} if kernel.operator else {}
    code = getattr(kernel.function, "__code__", None)
    return {
        "op": kernel.op,
        "place": f"{code.co_filename}:{code.co_firstlineno}" if code else str(kernel.site),
        "names": [keys.get(name, name) for name in kernel.arguments.names],
        "required": [keys.get(name, name) for name in kernel.arguments.required],
        "may_name_more": kernel.arguments.takes_all or kernel.prepares,
        "dtypes": kernel.dtypes,
        "arithmetic": kernel.arithmetic,
    }
