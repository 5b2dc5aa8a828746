"""Sweeps of the built-in datasets, and what they must reach."""

import json

import pytest


def operators(opsweep):
    return [op["name"] for op in json.loads(opsweep("list", "ops", "--json", "-").stdout)["ops"]]


def cpu_targets(opsweep):
    backends = json.loads(opsweep("list", "backends", "--json", "-").stdout)["backends"]
    return [one["name"] for one in backends if one["name"].startswith("cpu:") or one["name"] == "neon"]


def summary(opsweep, *arguments):
    """Without the schema, which takes long to check on a whole sweep."""
    return json.loads(opsweep("run", *arguments, "--require-support", "--json", "-").stdout)["summary"]


def test_precommit_passes_on_every_vector_target_and_variant(opsweep):
    targets = cpu_targets(opsweep)
    counts = summary(opsweep, "--backend", ",".join([*targets, "reference"]), "--variant", "all")
    assert counts["pass"] == counts["total"] >= 5000 * (len(targets) + 1)


def test_precommit_passes_on_opencl(opsweep):
    counts = summary(opsweep, "--backend", "cl")
    assert counts["pass"] == counts["total"] >= 5000


def test_a_part_of_nightly_passes_with_three_threads(opsweep):
    counts = summary(opsweep, "--mode", "nightly", "--shard", "7/40", "--backend", "cpu", "--threads", "3")
    assert counts["pass"] == counts["total"] > 2000


def test_nightly_is_large_and_includes_precommit(opsweep):
    nightly = opsweep.ids("--mode", "nightly")
    assert len(set(nightly)) == len(nightly) >= 100_000
    assert set(opsweep.ids()) <= set(nightly)


def test_every_operator_has_rejected_and_benchmark_cases(opsweep):
    rejected = {case.split("/")[0] for case in opsweep.ids() if "expect=rejected" in case}
    timed = {case.split("/")[0] for case in opsweep.ids("--mode", "benchmark")}
    assert rejected == timed == set(operators(opsweep))


@pytest.mark.parametrize("backend", ["cpu", "cl"])
def test_precommit_reaches_every_variant_that_benchmarks_do(opsweep, backend):
    def reached(mode):
        lines = opsweep("list", "variants", "--backend", backend, "--mode", mode).stdout.splitlines()
        return {(case.split("/")[0], variant) for variant, case in map(str.split, lines)}

    assert reached("precommit") >= reached("benchmark") != set()


def test_a_result_names_its_case_in_full(opsweep):
    case = "softmax/dtype=qasymm8_signed/shape=8x1000/qinfo=0.5:-10/beta=2/fill=spike"
    report = opsweep.report("run", case, "--backend", "cpu", "--label", "board=a b")
    (result,) = report["results"]
    assert (result["id"], result["op"], result["backend"], result["status"]) == (case, "softmax", "cpu", "pass")
    wanted = {"shape": [8, 1000], "qinfo": {"scale": 0.5, "offset": -10}, "axis": -1, "beta": 2, "flatten": False}
    assert {key: result["params"][key] for key in wanted} == wanted
    assert result["error"]["worst_ratio"] <= 1 and result["error"]["mismatches"] == 0
    assert report["complete"] and report["context"]["labels"] == {"board": "a b"}


def test_a_case_that_should_be_rejected_fails_if_it_is_accepted(opsweep):
    arguments = ("--backend", "cpu")
    opsweep("run", "softmax/dtype=f32/shape=2x3/axis=2/expect=rejected", *arguments)
    accepted = opsweep("run", "softmax/dtype=f32/shape=2x3/axis=1/expect=rejected", *arguments, status=1)
    assert "expected to be rejected" in accepted.stdout


def test_a_missing_backend_never_falls_back(opsweep):
    assert "no OpenCL device matches" in opsweep.error("run", "softmax", "--backend", "cl:no such device")


@pytest.mark.parametrize("most_items", [8, 224])
def test_a_prime_number_of_items_runs_on_a_device_with_small_work_groups(opsweep, most_items):
    cases = ["softmax/dtype=f32/shape=757x3", "reshape/dtype=f32/shape=757", "reduce/dtype=f32/shape=757/fn=sum/axes=0"]
    small = {"POCL_MAX_WORK_GROUP_SIZE": str(most_items)}
    assert opsweep.report("run", *cases, "--backend", "cl:portable", env=small)["summary"]["pass"] == 3


def test_strided_softmax_compiles_for_several_lines_in_a_word(opsweep):
    """Barriers under a test at run time would keep PoCL's compiler busy for ever."""
    cases = ["softmax/dtype=f16/shape=2x21x16/axis=1", "softmax/dtype=qasymm8/shape=2x70x68/qinfo=0.1:3/axis=1"]
    assert opsweep.report("run", *cases, "--backend", "cl", "--variant", "strided")["summary"]["pass"] == 2


def test_packets_take_a_value_for_each_short_row(opsweep):
    """A CPU's OpenCL driver takes single elements unless it is told otherwise."""
    cases = [case for case in opsweep.ids("binary") if "shape=5x17x3/" in case or "shape=4x19x15/" in case]
    assert opsweep.report("run", *cases, "--backend", "cl", "--variant", "two_packets")["summary"]["pass"] == 6
