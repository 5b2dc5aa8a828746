"""Other people's kernels: plugins built as the manual says, and edited OpenCL files."""

import pytest
from conftest import ROOT

RESHAPES = ("reshape", "--dtype", "f32", "--shape", "1x1,1x17,8x125", "--misalign", "0,1")


def reasons(report):
    return {one.get("reason") for one in report["results"]}


def test_the_example_passes_what_it_supports(opsweep):
    plugin = opsweep.compile("apps/plugins/example/example.c", "-O2", "-lm")
    report = opsweep.report("run", "softmax", "--plugin", plugin)
    assert report["summary"]["pass"] > 100
    assert reasons(report) == {None, "only f32 softmax along the last axis"}
    opsweep("run", "softmax", "--plugin", plugin, "--require-support", status=1)
    opsweep("run", "softmax", "--dtype", "f16", "--plugin", plugin, status=2)


def test_declared_alignment_and_padding_are_given(opsweep):
    assert (
        opsweep.report("run", *RESHAPES, "--plugin", opsweep.compile("tests/plugins/demanding.c"))["summary"]["pass"]
        == 6
    )
    undeclared = opsweep.compile("tests/plugins/demanding.c", "-DNEEDS=0")
    said = " ".join(filter(None, reasons(opsweep.report("run", *RESHAPES, "--plugin", undeclared, status=1))))
    assert "past the end of the input" in said and "misaligned" in said


def test_a_changed_input_fails(opsweep):
    plugin = opsweep.compile("tests/plugins/demanding.c", "-DSCRIBBLE")
    report = opsweep.report("run", "reshape/dtype=f32/shape=17", "--plugin", plugin, status=1)
    assert reasons(report) == {'changed its input "input", first at [16]'}


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("-DVERSION=3", "interface version 3"),
        ("-Dopsweep_plugin_entry=other", "does not export opsweep_plugin_entry"),
        ("-DNEEDS=48", "power of two"),
    ],
)
def test_a_bad_plugin_is_one_clear_error(opsweep, flag, said):
    assert said in opsweep.error("run", *RESHAPES, "--plugin", opsweep.compile("tests/plugins/demanding.c", flag))


def test_a_missing_plugin_is_named(opsweep):
    assert "absent.so" in opsweep.error("run", *RESHAPES, "--plugin", "absent.so")


def test_an_opencl_plugin_is_timed_on_the_device(opsweep):
    plugin = opsweep.compile("tests/plugins/opencl_copy.c", "-lOpenCL")
    results = opsweep.report("bench", *RESHAPES, "--plugin", plugin, "--max-time", 0.01, "--cache", "warm")["results"]
    assert [one["timing"]["clock"] for one in results] == ["device"] * 6


@pytest.mark.parametrize(("extra", "said"), [(1, "at byte 1 past the end"), (-4, "left 1 of 17 elements unwritten")])
def test_device_buffers_are_guarded_too(opsweep, extra, said):
    plugin = opsweep.compile("tests/plugins/opencl_copy.c", f"-DEXTRA={extra}", "-lOpenCL")
    assert said in opsweep("run", "reshape/dtype=f32/shape=17", "--plugin", plugin, status=1).stdout


def edited_kernels(opsweep, old, new):
    source = (ROOT / "cl_kernels/softmax_forms.cl").read_text()
    assert old in source
    (opsweep.folder / "softmax_forms.cl").write_text(source.replace(old, new))
    return ("run", "softmax", "--dtype", "f32", "--shape", "9x9,8x10,7x11", "--backend", "cl", "--cl-source", ".")


def test_an_edited_kernel_runs_without_a_build(opsweep):
    arguments = edited_kernels(opsweep, "factor_of(sum.total, s)", "factor_of(2 * sum.total, s)")
    assert "0.5 times the right value" in opsweep(*arguments, "--variant", "line_per_item", status=1).stdout


def test_a_compile_error_shows_the_log_once(opsweep):
    done = opsweep(
        *edited_kernels(opsweep, "sum = {0, 0};", "sum = no_such_name;"), "--variant", "line_per_item", status=1
    )
    assert (done.stdout + done.stderr).count("undeclared identifier 'no_such_name'") == 1
