"""Loading a user's file in a process of the program's.

A script may call opsweep.run at its top level, and must not do so again here. So it is run a statement at a time. One
that starts a sweep is skipped, and so are the later ones that need its result.
"""

import __future__

import ast
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

is_loading = False


class SweepWhileLoading(BaseException):
    """It is no Exception, so that the user's handlers let it pass."""


def module_name(path: Path) -> str:
    """Also puts the folder that the file's imports start from on the path, as Python does for a script."""
    if path.parent == Path(__file__).parent / "peers":
        return "opsweep.peers." + path.stem
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    return ".".join(parts)


def load_file(path: Path, name: str, has_enough: Callable[[], bool] = lambda: False) -> ModuleType:
    """It stops at the first sweep at which `has_enough` holds."""
    global is_loading
    statements = ast.parse(path.read_bytes(), str(path)).body
    package = name.rpartition(".")[0]
    if package:
        importlib.import_module(package)
    module = ModuleType(name)
    module.__file__, module.__package__ = str(path), package
    module.__spec__ = importlib.util.spec_from_file_location(name, path)
    sys.modules.setdefault(name, module)
    future_flags, has_skipped = 0, False
    was_loading, is_loading = is_loading, True
    try:
        for statement in statements:
            code = compile(ast.Module([statement], []), str(path), "exec", future_flags, dont_inherit=True)
            future_flags |= code.co_flags & __future__.annotations.compiler_flag
            try:
                exec(code, vars(module))
            except SweepWhileLoading:
                has_skipped = True
                if has_enough():
                    break
            except NameError:
                # To skip a definition would leave a kernel out in silence.
                if not has_skipped or isinstance(statement, ast.FunctionDef):
                    raise
    finally:
        is_loading = was_loading
    return module
