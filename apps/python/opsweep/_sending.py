"""Gets a kernel from the caller of opsweep.run to the program's processes, through a small kernel file.

That file loads the kernel's own again, since loading may register operators, build extensions or set PyTorch's
switches. A kernel from its top level is then found by its place. One from a function's body or a notebook is pickled.
"""

import io
import linecache
import pickle
import sys
from pathlib import Path
from typing import Any

from ._kernel import Kernel
from ._loading import load_file
from ._program import UsageError

_KERNEL_FILE = """from opsweep._sending import receive

kernel = receive(__file__)
"""


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in (bool, int, float, str)


def _is_top_level(kernel: Kernel) -> bool:
    module = sys.modules.get(kernel.site.module)
    return (
        getattr(module, "__file__", None) is not None
        and any(value is kernel for value in vars(module).values())
        and not linecache.getline(kernel.site.file, kernel.site.line)[:1].isspace()
    )


def _kernels_at(line: int, file: Path) -> list[Kernel]:
    return [one for one in Kernel.defined if one.site.line == line and Path(one.site.file).absolute() == file]


def _triton_function(function: Any, source: list[str]) -> Any:
    import triton

    file = function.__code__.co_filename
    linecache.cache[file] = (0, None, source, file)  # Triton compiles from the source, which a notebook has in no file.
    return triton.jit(function)


def _pickled(kernel: Kernel) -> bytes:
    try:
        import cloudpickle
    except ImportError:
        raise UsageError(f"{kernel.name} is not at the top level of a file, so it needs cloudpickle") from None

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if type(value).__name__ in ("JITFunction", "InterpretedFunction"):
                return _triton_function, (value.fn, linecache.getlines(value.fn.__code__.co_filename))
            return super().reducer_override(value)

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(kernel)
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"{kernel.name} cannot be sent to another process ({error}); define it at the top level of a file"
        ) from None
    return stream.getvalue()


def send(kernel: Kernel, folder: Path) -> Path:
    """Writes the kernel file, which has the name of the kernel's own, and gives its path."""
    top_level = _is_top_level(kernel)
    module = sys.modules.get(kernel.site.module if top_level else getattr(kernel.function, "__module__", ""))
    # For a kernel such as functools.partial, that module is not the user's.
    is_users = top_level or hasattr(kernel.function, "__code__")
    file = Path(vars(module)["__file__"]).absolute() if is_users and getattr(module, "__file__", None) else None
    file = file if file and file.suffix.lower() == ".py" else None
    sent: dict[str, Any] = {"path": [str(Path(entry).absolute()) for entry in sys.path], "file": file}
    if file and module:
        sent["module"] = "__opsweep_main__" if module.__name__ == "__main__" else module.__name__
        # A test may have changed a constant, such as a block size, since the file was loaded.
        sent["constants"] = {
            name: value for name, value in vars(module).items() if name[:2] != "__" and _is_plain(value)
        }
    if file and top_level:
        sent["place"] = (kernel.site.line, _kernels_at(kernel.site.line, file).index(kernel))
    else:
        sent["pickled"] = _pickled(kernel)
    path = folder / (file.name if file else "notebook.py")
    path.write_text(_KERNEL_FILE)
    path.with_suffix(".pickle").write_bytes(pickle.dumps(sent))
    return path


def receive(kernel_file: str) -> Kernel:
    sent = pickle.loads(Path(kernel_file).with_suffix(".pickle").read_bytes())
    sys.path[:] = sent["path"]
    sys.modules.pop(Path(kernel_file).stem, None)  # The kernel's own file needs that name.
    line, index = sent.get("place", (0, 0))
    if sent["file"]:
        module = load_file(sent["file"], sent["module"], lambda: len(_kernels_at(line, sent["file"])) > index)
        vars(module).update(sent["constants"])
    if "pickled" in sent:
        return pickle.loads(sent["pickled"])
    if len(_kernels_at(line, sent["file"])) <= index:
        raise UsageError(f"{sent['file']} has changed, and no longer defines a kernel in line {line}")
    return _kernels_at(line, sent["file"])[index]
