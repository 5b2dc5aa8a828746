"""An OpenCL loader that sees only the drivers of a test, such as tests/plugins/mock_driver.c."""

import pytest
from unruly import compile_plugin


@pytest.fixture(scope="session")
def mock_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    # A cross-compiler would otherwise mix these with the older headers of Debian's Arm Compute Library.
    (folder / "CL").symlink_to("/usr/include/CL")
    return compile_plugin(folder / "mock.so", f"-I{folder}", source="mock_driver.c")


@pytest.fixture
def vendors(tmp_path, monkeypatch):
    """The loader's folder, with no driver in it."""
    folder = tmp_path / "vendors"
    folder.mkdir()
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{folder}/")
    monkeypatch.setenv("OPSWEEP_CACHE_DIR", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def mock(vendors, mock_driver):
    (vendors / "a_mock.icd").write_text(f"{mock_driver}\n")
