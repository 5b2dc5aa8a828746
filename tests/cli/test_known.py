"""--known and --write-known."""

import pytest
from unruly import not_passed

pytest_plugins = ["unruly"]

FAULTS = "wrong:2 segv:3 wrong:11"


def write_known(sweep, *entries):
    sweep.save("known.json", {"schema": "opsweep-known/1", "failures": [{"reason": "why", **one} for one in entries]})


def known_cases(sweep):
    report = sweep.report(FAULTS + " wrong:12", "--known", "known.json", status=1)
    return {case for case, status in not_passed(report).items() if status == "known"}


@pytest.mark.parametrize(
    ("entry", "cases"),
    [
        ({"id": "reshape/*/shape=?"}, {2, 3}),
        ({"id": ["Reshape/shape=2/dtype=float32/fill=uniform", "*=11"]}, {2, 11}),
        ({"op": "softmax"}, set()),
        ({"where": {"shape": "1..11", "fill": "uniform"}}, {2, 3, 11}),
        ({"where": {"shape": "1..11", "dtype": "f16"}}, set()),
        ({"op": "reshape", "status": "crash"}, {3}),
        ({"id": "*=2", "backend": "cl"}, set()),
        ({"id": "*=2", "backend": "cl, unr*", "variant": "default"}, {2}),
        ({"id": "*=2", "device": "no such device"}, set()),
        ({"id": "*=2", "driver": "[V1], r2"}, {2}),
        ({"id": "*=2", "driver": "[v2]"}, set()),
    ],
)
def test_what_an_entry_covers(sweep, entry, cases):
    sweep.text = "driver [v1], r2p0"
    write_known(sweep, entry)
    assert known_cases(sweep) == cases


def test_known_failures_do_not_fail_the_run(sweep):
    device = sweep.report("")["context"]["backends"][0]["device"]
    write_known(sweep, {"where": {"shape": [[2], [3], [11]]}, "device": device[1:-1]})
    report = sweep.report(FAULTS, "--known", "known.json", "--fail-fast")
    assert report["complete"] and report["summary"]["known"] == 3
    crash = next(one for one in report["results"] if one["id"].endswith("=3"))
    assert crash["known"] == {"reason": "why", "status": "crash"} and "SIGSEGV" in crash["reason"]


def test_entries_that_pass_or_match_nothing_are_reported(sweep):
    write_known(sweep, {"id": "*=2"}, {"id": "*=999"})
    output = sweep("", "--known", "known.json").stdout
    assert 'the known failure "why" now passes in 1 of 1 results, such as reshape/dtype=f32/shape=2' in output
    assert "match no result here, the first is known.json failures[1]" in output


def test_unsupported_is_known_only_by_name(sweep):
    write_known(sweep, {"id": "*=2"})
    sweep("refuse:2", "--known", "known.json", "--require-support", status=1)
    write_known(sweep, {"id": "*=2", "status": "unsupported"})
    sweep("refuse:2", "--known", "known.json", "--require-support")


def test_the_list_may_change_before_a_resume(sweep):
    write_known(sweep, {"id": "*"})
    sweep(FAULTS, "--json", "r.json", "--known", "known.json")
    sweep(FAULTS, "--json", "r.json", "--resume", status=1)
    assert not_passed(sweep.load("r.json")) == {2: "fail", 3: "crash", 11: "fail"}


def test_a_file_as_typed(sweep):
    text = """// Ours.
    {"Schema": "OPSWEEP-KNOWN/1", "Failures": [
      /* Both. */ {"OP": " Reshape , softmax", "Where": {"DType": "Float32, half", "Shape": "2 .. 3", "misalign": "0"},
       "Backend": "UNRULY", "Status": "Fail, CRASH", "Reason": "why"}]}"""
    (sweep.folder / "known.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert known_cases(sweep) == {2, 3}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{"id": "*"}', 'failures[0]: the key "reason" is missing'),
        ('{"id": "*", "reason": " "}', "the reason is empty"),
        ('{"reason": "r"}', "say which cases fail"),
        ('{"id": [], "reason": "r"}', "failures[0].id: the list is empty"),
        ('{"id": "*", "id": "a", "reason": "r"}', 'the key "id" is repeated'),
        ('{"where": {"beta": 1, "Beta": 2}, "reason": "r"}', "is repeated"),
        ('{"id": "*", "backnd": "cl", "reason": "r"}', 'did you mean "backend"?'),
        ('{"op": "sofmax", "reason": "r"}', 'did you mean "softmax"?'),
        ('{"id": "softmax/dtype=f32/shape=4/bta=2", "reason": "r"}', 'did you mean "beta"?'),
        ('{"where": {"dtyp": "f32"}, "reason": "r"}', 'did you mean "dtype"?'),
        ('{"where": {"dtype": "qasym8"}, "reason": "r"}', 'did you mean "qasymm8"?'),
        ('{"where": {"shape": [8, 1000]}, "reason": "r"}', 'ambiguous: write "8x1000"'),
        ('{"id": "*", "status": "crashed", "reason": "r"}', 'did you mean "crash"?'),
    ],
)
def test_a_bad_entry_is_refused(opsweep, entry, message):
    (opsweep.folder / "known.json").write_text(f'{{"schema": "opsweep-known/1", "failures": [{entry}]}}')
    assert message in opsweep.error("run", "reshape", "--known", "known.json")


def test_among_many_entries_the_first_that_fits_gives_the_reason(sweep):
    others = [{"id": f"reshape/dtype=f32/shape={n}"} for n in range(13, 3000)]
    exact = [{"id": f"reshape/dtype=f32/shape={n}", "reason": "exact"} for n in (2, 11)]
    write_known(sweep, *others, exact[0], {"id": "RESHAPE/*", "reason": "pattern"}, exact[1])
    results = sweep.report(FAULTS, "--known", "known.json")["results"]
    reasons = {one["params"]["shape"][0]: one["known"]["reason"] for one in results if one["status"] == "known"}
    assert reasons == {2: "exact", 3: "pattern", 11: "pattern"}


def test_a_written_file_covers_its_failures_and_no_others(sweep):
    sweep(FAULTS, "--json", "r.json", status=1)
    sweep.opsweep("report", "r.json", "--write-known", "known.json")
    assert known_cases(sweep) == {2, 3, 11}
    assert not_passed(sweep.report("segv:2", "--known", "known.json", status=1)) == {2: "crash"}


def test_a_written_file_keeps_the_reasons_of_known_failures(sweep):
    write_known(sweep, {"id": "*=2", "reason": "ticket 2"})
    sweep("wrong:2 wrong:3", "--known", "known.json", "--write-known", "new.json", status=1)
    reasons = {entry["reason"]: entry["id"] for entry in sweep.load("new.json")["failures"]}
    assert reasons == {
        "ticket 2": ["reshape/dtype=f32/shape=2"],
        "1 case of reshape on unruly": ["reshape/dtype=f32/shape=3"],
    }


def test_a_clean_sweep_writes_a_file_that_can_be_read(sweep):
    sweep("", "--write-known", "known.json")
    assert not_passed(sweep.report("wrong:2", "--known", "known.json", status=1)) == {2: "fail"}
