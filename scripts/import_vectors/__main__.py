"""Writes a vector folder from a TFLite model, layer by layer, or from ONNX's operator tests.

Then `opsweep check DIR` sets opsweep's reference against the source's own outputs, and
`opsweep run --vectors DIR` and `opsweep bench --vectors DIR` judge and time a backend on each case.
"""

import argparse
import sys
from pathlib import Path

import onnx_tests
import tflite_model
from folder import Folder, UsageError

DEBIAN_ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "import-vectors", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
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
    return parser.parse_args()


def convert(arguments: argparse.Namespace) -> Folder:
    if arguments.seed < 0:
        raise UsageError(f"--seed is {arguments.seed}; it cannot be negative")
    folder = Folder(arguments.dir)
    source = DEBIAN_ONNX_TESTS if arguments.source == "onnx" else Path(arguments.source)
    generated = arguments.source == "onnx-package"
    if not generated and not source.is_dir():
        tflite_model.add_layers(folder, source, arguments.input, arguments.seed)
    elif arguments.input:
        raise UsageError("--input is for a model; ONNX's tests have their own")
    elif generated:
        onnx_tests.add_tests_of_the_package(folder)
    else:
        onnx_tests.add_tests(folder, source)
    return folder


def main() -> int:
    try:
        folder = convert(parse_arguments())
        print(folder.summary())
        folder.write()
    except (UsageError, OSError) as error:
        print(f"import-vectors: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
