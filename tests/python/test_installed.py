"""What else the wheel brings."""

import importlib.util
import subprocess

import pytest
from opsweep import _program


def test_the_program_runs_its_own_backends_and_planted_faults(folder):
    assert " 0 failed" in folder.opsweep("run reshape --backend cpu,cl").stdout
    assert "caught" in folder.opsweep("selftest reshape").stdout


def test_it_loads_only_the_runtimes_of_c_and_cxx_from_the_system():
    package = str(_program.program().parents[1])
    lines = subprocess.run(["ldd", _program.program()], capture_output=True, text=True, check=True).stdout.splitlines()
    outside = {line.split(".so")[0].strip() for line in lines if "=>" in line and package not in line}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}


@pytest.mark.skipif(importlib.util.find_spec("ai_edge_litert") is not None, reason="it has the importers' libraries")
def test_the_importer_names_the_library_that_it_lacks(folder, tmp_path):
    (tmp_path / "model.tflite").write_bytes(b"\0\0\0\0TFL3")
    assert "has no module ai_edge_litert" in folder.error("import model.tflite --dir layers")
