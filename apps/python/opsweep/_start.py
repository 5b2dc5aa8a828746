"""The program runs this file as `python _start.py MODULE ARGUMENTS`, to call `main` of one of the package's modules.

It loads the package that lies around it, which is the program's own, though the interpreter may have another or none.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).parent
    sys.path = [entry for entry in sys.path if Path(entry) != folder.resolve()]
    spec = importlib.util.spec_from_file_location("opsweep", folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["opsweep"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["opsweep"])
    sys.exit(importlib.import_module("opsweep." + sys.argv[1]).main(sys.argv[2:]))
