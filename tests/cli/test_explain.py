"""What a failure says, how it shrinks, and the selftest that tries the datasets against every planted fault."""

import json
import re
import shlex

import pytest

INT8_SOFTMAX = "softmax/dtype=qasymm8_signed/qinfo=0.1:3/shape="


def fail(opsweep, fault, case, *more):
    (result,) = opsweep.report("run", case, "--backend", "faults", "--variant", fault, *more, status=1)["results"]
    return result


@pytest.mark.parametrize(
    ("fault", "case", "said"),
    [
        ("rounding.tail_truncates", INT8_SOFTMAX + "200x19", r"only in the last 3 of each line; all one step low"),
        ("saturation.one_hot_wraps", INT8_SOFTMAX + "40x40/fill=spike/beta=9", r"look wrapped"),
        ("memory.last_element_unwritten", "reshape/dtype=qasymm8/qinfo=1:0/shape=67", r"1 of 67 .* unwritten.*\[66\]"),
        ("memory.write_one_byte_past_the_end", "reshape/dtype=qasymm8/qinfo=1:0/shape=15", r"past the end of the out"),
        ("memory.read_one_byte_past_the_end", "reshape/dtype=qasymm8/qinfo=1:0/shape=15", r"past the end of the input"),
        ("memory.store_rounded_down_to_alignment", "reshape/dtype=qasymm8/qinfo=1:0/shape=9/misalign=1", r"before"),
    ],
)
def test_a_failure_says_what_the_wrong_elements_share(opsweep, fault, case, said):
    assert re.search(said, fail(opsweep, fault, case)["reason"])


def test_repeat_demands_the_same_bits(opsweep):
    fault, case = "race.last_bit_changes_between_runs", "softmax/dtype=f32/shape=2x2000"
    opsweep("run", case, "--backend", "faults", "--variant", fault)
    assert "run 2 gave other bits" in fail(opsweep, fault, case, "--repeat", 3)["reason"]


def test_the_repro_command_fails_the_same_way(opsweep):
    result = fail(opsweep, "rounding.tail_truncates", INT8_SOFTMAX + "200x19", "--seed", 5)
    (again,) = opsweep.report(*shlex.split(result["repro"])[1:], status=1)["results"]
    assert again["error"] == result["error"]
    first = result["error"]["first_mismatches"][0]
    assert first["index"][1] >= 16 and abs(first["got"] - first["expected"]) > first["bound"]


def test_shrink_finds_the_smallest_and_plainest_case(opsweep):
    case = "reshape/dtype=f16/shape=3x5x77/misalign=3"
    done = opsweep("shrink", case, "--backend", "faults", "--variant", "memory.last_element_unwritten")
    smallest = re.fullmatch(r"reshape/dtype=f(16|32)/shape=(\d+)\n", done.stdout)
    assert smallest and 67 <= int(smallest[2]) <= 129


def test_shrink_keeps_the_data_that_a_failure_depends_on(opsweep):
    faulty = ("--backend", "faults", "--variant", "narrow.difference_of_255_in_8_bits")
    assert "depends on the data" in opsweep("shrink", INT8_SOFTMAX + "64x300", *faulty, "--dir", "small").stderr
    (result,) = opsweep.report("run", "--vectors", "small", *faulty, status=1)["results"]
    assert max(result["params"]["shape"]) <= 300 and min([1, *result["params"]["shape"]]) == 1
    opsweep("run", "--vectors", "small", "--backend", "cpu")


def test_shrink_refuses_a_case_that_passes(opsweep):
    assert "nothing to shrink" in opsweep.error("shrink", "softmax/dtype=f32/shape=4", "--backend", "cpu")


def test_a_kernel_that_tests_one_address_for_all_is_caught(opsweep):
    cases = ("reshape", "--dtype", "f32", "--shape", "64..71", "--backend", "faults")
    fault = ("--variant", "memory.only_the_outputs_alignment_tested")
    results = opsweep.report("run", *cases, *fault, "--misalign", 1, status=1)["results"]
    reasons = [one["reason"] for one in results if one["status"] != "pass"]
    assert all("only the input is misaligned" in reason for reason in reasons)


def test_precommit_catches_every_planted_fault(opsweep):
    text = opsweep("selftest", "--only", "faults").stdout
    caught = re.findall(r"^(\w+) \w+\.\w+: caught by ", text, re.MULTILINE)
    ops = json.loads(opsweep("list", "ops", "--json", "-").stdout)["ops"]
    assert set(caught) == {op["name"] for op in ops}
    assert len(caught) == 184 and text.endswith(f"{len(caught)} faults caught, 0 survived\n")


def test_a_stalled_f16_sum_is_caught_under_the_half_tolerance(opsweep):
    assert "narrow.f16_sum_stalls: caught by" in opsweep("selftest", "pool2d", "--tolerance", "half").stdout


def test_selftest_shows_up_a_blind_dataset(opsweep):
    sweep = {"dtype": "qasymm8", "shape": "2x4096", "qinfo": "0.001:0"}
    dataset = {"schema": "opsweep-dataset/1", "groups": [{"op": "softmax", "sweep": sweep}]}
    (opsweep.folder / "blind.json").write_text(json.dumps(dataset))
    text = opsweep("selftest", "--dataset", "blind.json", status=1).stdout
    assert "would pass 1 of the 1 cases" in text and "rounding.tail_truncates: SURVIVED" in text
