"""OpenCL drivers that are missing, broken or lost, and caches that are missing, damaged or shared."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM
from unruly import not_passed

pytest_plugins = ["mock_driver"]

RESHAPES = ("run", "reshape", "--dtype", "f32", "--shape", "1..6", "--jobs", "1")
ON_MOCK = (*RESHAPES, "--backend", "cl:mock")


@pytest.fixture
def pocl(vendors):
    (vendors / "pocl.icd").write_text(Path("/etc/OpenCL/vendors/pocl.icd").read_text())


def backends(report):
    return {one["name"]: one["driver"] for one in report["context"]["backends"]}


def test_no_platform(opsweep, vendors):
    assert "cl is left out: there is no OpenCL device" in opsweep(*RESHAPES).stdout
    assert "there is no OpenCL device" in opsweep.error(*RESHAPES, "--backend", "cl")
    listed = [line.split()[0] for line in opsweep("list", "backends").stdout.splitlines()]
    assert "cpu" in listed and "cl" not in listed


@pytest.mark.parametrize("fault", ["no_devices", "mute"])
def test_broken_platforms_beside_pocl(opsweep, vendors, mock, pocl, fault):
    (vendors / "b_gone.icd").write_text("libuninstalled.so.1\n")
    (vendors / "c_no_driver.icd").write_text("libm.so.6\n")
    report = opsweep.report(*RESHAPES, env={"MOCK_DRIVER": fault})
    assert report["summary"]["pass"] == 12 and "Portable Computing Language" in backends(report)["cl"]
    assert "no OpenCL device matches" in opsweep.error(*RESHAPES, "--backend", "cl:gpu", env={"MOCK_DRIVER": fault})


def test_a_gpu_is_preferred_to_pocl(opsweep, mock, pocl):
    assert backends(opsweep.report(*RESHAPES))["cl"] == "Mock 1"


@pytest.mark.parametrize("fault", ["no_devices", "mute"])
def test_a_broken_platform_alone_is_named(opsweep, mock, fault):
    assert "Mock" in opsweep.error(*RESHAPES, "--backend", "cl", env={"MOCK_DRIVER": fault})


def test_a_driver_that_crashes_on_loading(opsweep, mock):
    env = {"MOCK_DRIVER": "crash"}
    assert "cl is left out: opening cl crashed: killed by SIGABRT" in opsweep(*RESHAPES, env=env).stdout
    assert "opening cl crashed" in opsweep(*RESHAPES, "--backend", "cl", env=env, status=2).stderr


def test_a_lost_device_costs_one_result(opsweep, mock):
    report = opsweep.report(*RESHAPES, env={"MOCK_DRIVER": "3"}, status=1)
    (lost,) = [one for one in report["results"] if one["status"] != "pass"]
    assert not_passed(report) == {3: "crash"} and report["summary"]["pass"] == 11
    assert lost["backend"] == "cl" and "OpenCL error -5" in lost["reason"]


def test_a_case_too_large_for_the_device(opsweep, mock):
    report = opsweep.report(*ON_MOCK, "--shape", "3000000")
    assert not_passed(report) == {3000000: "unsupported"}
    assert any(
        "needs 24000000 bytes, and the device has 16777216" in one.get("reason", "") for one in report["results"]
    )


@pytest.mark.parametrize(
    ("feature", "named"),
    [("int64", "cles_khr_int64"), ("compiler", "a compiler"), ("nan", "INF_NAN"), ("nearest", "ROUND_TO_NEAREST")],
)
def test_an_embedded_device_that_lacks_a_feature(opsweep, mock, feature, named):
    results = opsweep.report(*RESHAPES, env={"MOCK_EMBEDDED": feature}, status=2)["results"]
    on_device = [one for one in results if one["backend"] == "cl"]
    assert len(on_device) == 6 and all(one["status"] == "unsupported" and named in one["reason"] for one in on_device)


def test_an_embedded_device_that_lacks_nothing(opsweep, mock):
    assert opsweep.report(*ON_MOCK, env={"MOCK_EMBEDDED": "nothing"})["summary"]["pass"] == 6


def test_a_device_that_flushes_subnormals_refuses_a_subnormal_beta(opsweep, mock):
    results = opsweep.report("run", "softmax/dtype=f32/shape=8x7/beta=1e-40", status=2)["results"]
    assert {one["backend"]: one["status"] for one in results} == {"cpu": "pass", "cl": "unsupported"}


@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: data[:-3] + b"xyz", lambda data: b""])
def test_a_damaged_cache_entry_is_rebuilt(opsweep, mock, damage):
    assert opsweep(*ON_MOCK).stderr == "mock: from source\n"
    (entry,) = (opsweep.folder / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert opsweep(*ON_MOCK).stderr == "mock: from source\n"
    assert opsweep(*ON_MOCK).stderr == "mock: from binary\n"


def test_other_source_is_not_served_from_the_cache(opsweep, mock):
    opsweep(*ON_MOCK)
    (opsweep.folder / "reshape.cl").write_text("// Another.")
    assert opsweep(*ON_MOCK, "--cl-source", ".").stderr == "mock: from source\n"


@pytest.fixture(params=[None, "/proc/read-only"])
def homeless(request, vendors, monkeypatch):
    """Nothing can be made under /proc, even by root."""
    for name in ("HOME", "XDG_CACHE_HOME", "OPSWEEP_CACHE_DIR", "POCL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    if request.param:
        monkeypatch.setenv("HOME", request.param)
    return request.param


def test_no_home_costs_only_the_cache(opsweep, mock, homeless):
    assert [opsweep(*ON_MOCK).stderr for _ in range(2)] == ["mock: from source\n"] * 2


def test_no_home_for_pocl(opsweep, pocl, homeless):
    if homeless:
        assert "POCL_CACHE_DIR" in opsweep(*RESHAPES, "--backend", "cl", status=2).stderr
    else:
        assert opsweep.report(*RESHAPES, "--backend", "cl")["summary"]["pass"] == 6


@pytest.mark.parametrize(("driver", "count"), [("mock", 8), ("pocl", 2)])
def test_sweeps_share_a_cache(opsweep, request, driver, count):
    request.getfixturevalue(driver)
    env = {**os.environ, "POCL_CACHE_DIR": str(opsweep.folder / "cache")}
    command = [PROGRAM, *RESHAPES, "--backend", "cl"]
    sweeps = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(count)]
    assert all("6 passed, 0 failed" in sweep.communicate()[0] for sweep in sweeps)
    if driver == "mock":
        assert [path.suffix for path in (opsweep.folder / "cache").iterdir()] == [".clbin"]
