"""What the cpu backend makes of the processor."""

import os
import platform
from pathlib import Path

import pytest

CASE = "softmax/dtype=f32/shape=4x64"
CORES = sorted(os.sched_getaffinity(0))


@pytest.fixture
def mixed_cores(opsweep):
    """An environment in which the first core is of another kind than the rest."""
    if len(CORES) < 2:
        pytest.skip("it takes two cores")
    kinds = {core: "little" if core == CORES[0] else "big" for core in CORES}
    text = "".join(f"processor\t: {core}\nmodel name\t: {kind}\nCPU part\t: {kind}\n\n" for core, kind in kinds.items())
    (opsweep.folder / "cpuinfo").write_text(text)
    return {"LD_PRELOAD": str(opsweep.compile("tests/plugins/fake_cpuinfo.c")), "FAKE_CPUINFO": "cpuinfo"}


def test_the_device_is_named_after_the_cores_in_use(opsweep, mixed_cores):
    def kinds(*flags):
        device = opsweep.report("run", CASE, "--backend", "cpu", *flags, env=mixed_cores)["context"]["backends"][0]
        return [kind for kind in ("little", "big") if kind in device["device"]]

    assert kinds() == ["little", "big"]
    assert kinds("--cpus", CORES[0]) == ["little"] and kinds("--cpus", CORES[1]) == ["big"]


def test_a_tuning_made_on_mixed_cores_serves_each_kind(opsweep, mixed_cores):
    def variants(*flags):
        report = opsweep.report("run", CASE, "--backend", "cpu", "--cpus", CORES[1], *flags, env=mixed_cores)
        return [one["variant"] for one in report["results"]]

    opsweep("tune", CASE, "--backend", "cpu", "--output", "t", "--max-time", 0.01, env=mixed_cores)
    *head, choice = (opsweep.folder / "t").read_text().splitlines()
    other = next(name for name in variants("--variant", "all") if [name] != variants())
    (opsweep.folder / "t").write_text("\n".join([*head, f"{other} {choice.split(maxsplit=1)[1]}"]))
    assert variants("--tuning", "t") == [other]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="an x86 target")
def test_vnni_needs_only_avx512(opsweep):
    if "cpu:avx512" not in opsweep("list", "backends").stdout.split():
        pytest.skip("this processor or this build has no AVX-512")
    report = opsweep.report(
        "run",
        "matmul/dtype=qasymm8_signed/shape=9x64/qinfo=1:0/columns=16/weights_qinfo=1:0/out_qinfo=64:0",
        "--backend",
        "cpu:avx512",
        "--variant",
        "all",
    )
    has_byte_dot = any("byte_dot" in one["variant"] for one in report["results"])
    assert has_byte_dot == ("avx512_vnni" in Path("/proc/cpuinfo").read_text())
