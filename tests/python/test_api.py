"""opsweep.run and opsweep.bench, from a test, a script and a notebook."""

import json

import numpy as np
import opsweep
import pytest

WIDTH_LIMIT = 1000


@opsweep.kernel("activation")
def square(input, fn):
    return input * input * np.float32(input.shape[-1] < WIDTH_LIMIT)


def test_keywords_are_flags_and_the_report_is_the_programs(tmp_path):
    report = opsweep.run(square, fn="square", dtype=np.float32, shape=[(2, 3), "4x1..3"], misalign=range(2))
    report.check()
    assert report.ok
    assert len(report.results) == 8
    assert report.results[0]["backend"] == "test_api"
    for name, start in (("r.html", "<!"), ("r.xml", "<?xml"), ("r.json", "{")):
        report.save(tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)
    assert json.loads((tmp_path / "r.json").read_text())["results"] == report.results


def test_check_gives_the_cause_and_the_smallest_case_of_the_kernel_as_it_now_is(monkeypatch):
    monkeypatch.setitem(globals(), "WIDTH_LIMIT", 9)
    report = opsweep.run(square, fn="square", dtype="f32", shape="2x1..12")
    assert not report.ok
    with pytest.raises(AssertionError, match=r"4 cases of activation on test_api\n  the smallest: \S+shape=2x9/"):
        report.check()


def test_a_cause_names_the_values_that_set_it_apart():
    @opsweep.kernel("activation")
    def dense_only(input, fn):
        return input * input * np.float32(input.flags.c_contiguous)

    report = opsweep.run(dense_only, fn="square", dtype="f32", shape="2x2..9", view=["dense", "padded"])
    with pytest.raises(AssertionError, match="8 cases of activation on test_api, all with view=padded"):
        report.check()


@pytest.mark.parametrize("factor", [1, 2])
def test_a_closure_is_sent_with_its_values(factor):
    kernel = opsweep.kernel("activation")(lambda input, fn: input * input * factor)
    assert opsweep.run(kernel, "activation/dtype=f32/shape=9/fn=square").ok == (factor == 1)


def test_bench_runs_other_backends_beside_it():
    report = opsweep.bench(square, fn="square", dtype="f32", shape=64, backend="cpu", max_time=0.01)
    assert [(result["backend"], result["timing"]["median_ns"] > 0) for result in report.results] == [
        ("test_api", True),
        ("cpu", True),
    ]


def test_a_mistake_raises_the_programs_message():
    with pytest.raises(opsweep.UsageError, match='did you mean "--shape"'):
        opsweep.run(square, shap=4)
    with pytest.raises(opsweep.UsageError, match="supported no case"):
        opsweep.run(square, fn="square", dtype="f32", shape=4, in_place=True)
    with pytest.raises(TypeError, match="marked with @opsweep.kernel"):
        opsweep.run(np.square)


SCRIPT = """
    CASE = "activation/dtype=f32/shape=9/fn=square"

    @opsweep.kernel("activation")
    def kernel(input, fn):
        return input

    report = opsweep.run(kernel, CASE)
    assert not report.ok

    @opsweep.kernel("activation")
    def kernel(input, fn):
        return input * input

    opsweep.run(kernel, CASE).check()
    print("done")
"""


def test_a_script_sweeps_at_its_top_level(folder):
    folder.write(SCRIPT)
    assert folder.python("mine.py").stdout == "done\n"


def test_kernels_that_are_in_no_file_run_as_from_a_notebook(folder):
    folder.write(SCRIPT)
    assert folder.python("-c", (folder.path / "mine.py").read_text()).stdout == "done\n"
