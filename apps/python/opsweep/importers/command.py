"""Writes a vector folder from a GGUF, ONNX or TFLite model, node by node, or from ONNX's operator tests.

Then `opsweep check DIR` sets opsweep's reference against the source's own outputs, and
`opsweep run --vectors DIR` and `opsweep bench --vectors DIR` judge and time a backend on each case.
"""

import argparse
import multiprocessing
import shutil
import signal
import sys
from pathlib import Path

from .._program import UsageError
from .blocks import Blocks

DEBIAN_ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")
TESTS = "ONNX's tests"
KINDS_BY_FLAG = {
    "input": ("ONNX", "TFLite"),
    "dim": ("ONNX",),
    "prompt": ("GGUF",),
    "blocks": ("GGUF", "ONNX"),
}


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "opsweep import", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "source",
        help="a .gguf, .onnx or .tflite file, a folder of ONNX tests, `onnx` for Debian's libonnx-testdata, "
        "or `onnx-package` for the newer tests of the onnx package",
    )
    parser.add_argument("--dir", required=True, type=Path, help="the folder to write, which must be new or empty")
    parser.add_argument("--input", action="append", metavar="[NAME=]FILE", help="a .npy file for an input of the model")
    parser.add_argument("--seed", type=int, default=0, help="for the model's other inputs (default 0)")
    parser.add_argument("--dim", action="append", metavar="NAME=N", help="the size of a dynamic dimension (ONNX)")
    parser.add_argument("--prompt", metavar="TEXT", help="what the model reads before it decodes a token (GGUF)")
    parser.add_argument("--blocks", metavar="N,N..N", help="keep only these of the repeated blocks (GGUF, ONNX)")
    return parser.parse_args(words)


def kind_of(source: str) -> str:
    if source in ("onnx", "onnx-package") or Path(source).is_dir():
        return TESTS
    with open(source, "rb") as file:
        start = file.read(64)
    if start.startswith(b"GGUF"):
        return "GGUF"
    if start[4:8] == b"TFL3":
        return "TFLite"
    if start.startswith(b"\x08"):  # ONNX has no mark. This is the key of its first field, the version.
        return "ONNX"
    if start.startswith(b"version https://git-lfs"):
        raise UsageError(f"{source} is a Git LFS pointer; fetch the model with `git lfs pull`")
    raise UsageError(f"{source} is no TFLite model, and no GGUF or ONNX model: it starts with {start[:8]!r}")


def convert(kind: str, arguments: argparse.Namespace) -> str:
    # Each kind of source needs libraries of its own, so only those are imported.
    from .folder import Folder

    folder, path, blocks = Folder(arguments.dir), Path(arguments.source), Blocks(arguments.blocks)
    if kind == "GGUF":
        from . import gguf_model

        gguf_model.add_nodes(folder, path, arguments.prompt, arguments.seed, blocks)
    elif kind == "ONNX":
        from . import onnx_model

        onnx_model.add_nodes(folder, path, arguments.input or [], arguments.dim or [], arguments.seed, blocks)
    elif kind == "TFLite":
        from . import tflite_model

        tflite_model.add_layers(folder, path, arguments.input or [], arguments.seed)
    else:
        from . import onnx_tests

        if arguments.source == "onnx-package":
            onnx_tests.add_tests_of_the_package(folder)
        else:
            onnx_tests.add_tests(folder, DEBIAN_ONNX_TESTS if arguments.source == "onnx" else path)
    folder.model |= blocks.record()
    return folder.finish()


def refuse(cause: object) -> int:
    print(f"opsweep import: {cause}", file=sys.stderr)
    return 2


def convert_and_exit(kind: str, arguments: argparse.Namespace) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        print(convert(kind, arguments))
    except (UsageError, OSError) as error:
        sys.exit(refuse(error))
    except ModuleNotFoundError as error:
        missing = f"{sys.executable} has no module {error.name}"
        sys.exit(refuse(f"{missing}; the extra opsweep[import] brings all that the importers need"))


def convert_apart(kind: str, arguments: argparse.Namespace) -> int:
    """A runtime may abort on a damaged model, and someone must be left to say so and to clean up."""
    child = multiprocessing.get_context("fork").Process(target=convert_and_exit, args=(kind, arguments))
    child.start()
    try:
        child.join()
    finally:
        child.kill()
        child.join()
    if child.exitcode is not None and child.exitcode < 0:
        return refuse(f"the {kind} runtime ended on {arguments.source}: {signal.strsignal(-child.exitcode)}")
    return 2 if child.exitcode else 0


def write_whole_or_nothing(kind: str, arguments: argparse.Namespace) -> int:
    folder: Path = arguments.dir
    was_there = folder.exists()
    if was_there and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder; name a new one")
    folder.mkdir(parents=True, exist_ok=True)
    status = 2
    try:
        status = convert_apart(kind, arguments)
    finally:
        if status != 0:
            for entry in folder.iterdir():
                (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
            if not was_there:
                folder.rmdir()
    return status


def main(words: list[str]) -> int:
    arguments = parse_arguments(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.seed < 0:
            raise UsageError(f"--seed is {arguments.seed}; it cannot be negative")
        kind = kind_of(arguments.source)
        for flag, kinds in KINDS_BY_FLAG.items():
            if getattr(arguments, flag) is not None and kind not in kinds:
                raise UsageError(f"--{flag} is for a model in {' or '.join(kinds)}, and this source is {kind}")
        return write_whole_or_nothing(kind, arguments)
    except (UsageError, OSError) as error:
        return refuse(error)
    except KeyboardInterrupt:
        return 130
