"""Writes a vector folder from a TFLite model, layer by layer, or from ONNX's operator tests.

Then `opsweep check DIR` sets opsweep's reference against the source's own outputs, and
`opsweep run --vectors DIR` and `opsweep bench --vectors DIR` judge and time a backend on each case.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from .._program import UsageError

if TYPE_CHECKING:
    from .folder import Folder

DEBIAN_ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "opsweep import", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "source",
        help="a .tflite file, a folder of ONNX tests, `onnx` for Debian's libonnx-testdata, "
        "or `onnx-package` for the newer tests of the onnx package",
    )
    parser.add_argument("--dir", required=True, type=Path, help="the folder to write, which must be new or empty")
    parser.add_argument(
        "--input", action="append", default=[], metavar="[NAME=]FILE", help="a .npy file for an input of the model"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the model's other inputs (default 0)")
    return parser.parse_args(words)


def convert(arguments: argparse.Namespace) -> "Folder":
    # Each kind of source needs libraries of its own, so only those are imported.
    from .folder import Folder

    if arguments.seed < 0:
        raise UsageError(f"--seed is {arguments.seed}; it cannot be negative")
    folder = Folder(arguments.dir)
    source = DEBIAN_ONNX_TESTS if arguments.source == "onnx" else Path(arguments.source)
    generated = arguments.source == "onnx-package"
    if not generated and not source.is_dir():
        from . import tflite_model

        tflite_model.add_layers(folder, source, arguments.input, arguments.seed)
        return folder
    if arguments.input:
        raise UsageError("--input is for a model; ONNX's tests have their own")
    from . import onnx_tests

    if generated:
        onnx_tests.add_tests_of_the_package(folder)
    else:
        onnx_tests.add_tests(folder, source)
    return folder


def main(words: list[str]) -> int:
    try:
        folder = convert(parse_arguments(words))
        print(folder.summary())
        folder.write()
    except (UsageError, OSError) as error:
        print(f"opsweep import: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        missing = f"{sys.executable} has no module {error.name}"
        print(
            f"opsweep import: {missing}; the extra opsweep[import] brings all that the importers need", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
