"""compare. Timings are written by hand here, so that no verdict depends on this machine's speed."""

import copy
import json

import pytest

pytest_plugins = ["unruly"]


@pytest.fixture
def bench(sweep):
    """A real report with steady times."""
    sweep("", "--max-time", 0.001, "--json", "bench.json", command="bench")
    report = sweep.load("bench.json")
    report["context"]["backends"][0]["emulated"] = False
    for one in report["results"]:
        one["timing"].update(median_ns=1e5, q1_ns=0.99e5, q3_ns=1.01e5, min_ns=0.98e5, control_ns=4000)
        one["timing"]["share_of_copy"] = 0.5
    return report


def scaled(report, factors, steady_copy=False, **fields):
    """A copy in which the first cases take so many times as long, and unless it is steady, their copies too."""
    report = copy.deepcopy(report)
    for one, factor in zip(report["results"], factors, strict=False):
        for key in ("median_ns", "q1_ns", "q3_ns", "min_ns"):
            one["timing"][key] *= factor
        one["timing"]["share_of_copy"] /= factor if steady_copy else 1
        one["timing"].update(fields)
    return report


def compare(sweep, old, new, *flags, status=0):
    sweep.save("old.json", old)
    sweep.save("new.json", new)
    found = json.loads(sweep.opsweep("compare", "old.json", "new.json", "--json", "-", *flags, status=status).stdout)
    assert found["regression"] == bool(status)
    return found


def cases(changes):
    return sorted(int(change["id"].split("=")[-1]) for change in changes)


def test_changes_of_verdict(sweep):
    sweep.save("k.json", {"schema": "opsweep-known/1", "failures": [{"id": "*=7", "reason": "r"}]})
    old = sweep.report("wrong:2 wrong:3 refuse:8 refuse:9", status=1)
    sweep.cases = 13
    faults = "segv:3 wrong:4 refuse:5 wrong:7 refuse:8 wrong:13"
    found = compare(sweep, old, sweep.report(faults, "--known", "k.json", "--filter", "[^6]$", status=1), status=1)
    changes = {kind: cases(found[kind]) for kind in ("new_failures", "fixed", "lost", "newly_known")}
    assert changes == {"new_failures": [4, 13], "fixed": [2], "lost": [5, 6], "newly_known": [7]}
    assert (found["still_failing"], found["added"]) == (1, 1) and "shape=4" in found["new_failures"][0]["repro"]
    assert "new failures (2)" in sweep.opsweep("compare", "old.json", "new.json", status=1).stdout


@pytest.mark.parametrize(("faults", "status"), [("wrong:2", 0), ("", 0), ("wrong:2 wrong:3", 1), ("refuse:4", 1)])
def test_only_what_got_worse_is_a_regression(sweep, faults, status):
    compare(
        sweep, sweep.report("wrong:2", status=1), sweep.report(faults, status=int("wrong" in faults)), status=status
    )


def test_shrinking_headroom_is_told(sweep):
    old = sweep.report("")
    new = copy.deepcopy(old)
    new["results"][0]["error"]["worst_ratio"] = 0.9
    new["results"][1]["error"]["worst_ratio"] = 0.04
    new["results"][2]["tolerance"] = "relaxed"
    found = compare(sweep, old, new)["less_headroom"]
    assert {change["id"] for change in found} == {old["results"][i]["id"] for i in (0, 2)}


@pytest.mark.parametrize("count", [1, 6, 12])
def test_a_fifth_slower_is_found(sweep, bench, count):
    slow = scaled(bench, [1.2] * count)
    found = compare(sweep, bench, slow, status=1)
    assert len(found["slower"]) == count and found["slower"][0]["new_ns"] == 1.2e5
    assert len(compare(sweep, slow, bench)["faster"]) == count
    compare(sweep, bench, slow, "--threshold", "25%")


def test_noise_is_no_slowdown(sweep, bench):
    compare(sweep, bench, scaled(bench, [1.04] * 12))
    compare(sweep, bench, scaled(bench, [1.2], q1_ns=1.05e5, q3_ns=1.5e5, min_ns=0.98e5))
    compare(sweep, bench, scaled(bench, [1.5], min_ns=0.99e5))
    short = scaled(bench, [0.03] * 12)
    compare(sweep, short, scaled(short, [1.45]))
    compare(sweep, short, scaled(short, [1.7]), status=1)
    strays = [0.87, 0.9, 0.92, 0.95, 0.97, 1, 1.02, 1.05, 1.07, 1.08, 1.09, 1.1]
    compare(sweep, bench, scaled(bench, strays))
    compare(sweep, bench, scaled(bench, strays, steady_copy=True), status=1)
    busy_core = compare(sweep, bench, scaled(bench, [1.7] * 12, control_ns=5500))
    assert busy_core["speeds"][0]["unsure"] == 12


def test_real_changes_both_ways_are_not_noise(sweep, bench):
    factors = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 1.3, 1.6, 2, 2.5, 3, 4]
    found = compare(sweep, bench, scaled(bench, factors, steady_copy=True), status=1)
    (speed,) = found["speeds"]
    assert (len(found["faster"]), len(found["slower"])) == (6, 6) and speed["noise"] < 0.05
    assert speed["new_total_ns"] / speed["old_total_ns"] == pytest.approx(sum(factors) / 12)
    assert "1.20 ms -> 1.65 ms in total (+37.5%)" in sweep.opsweep("compare", "old.json", "new.json", status=1).stdout


def test_a_busy_core_in_the_old_run_excuses_nothing(sweep, bench):
    compare(sweep, scaled(bench, [1], control_ns=5500), scaled(bench, [1.2]), status=1)


def test_repeats_settle_a_doubt(sweep, bench):
    sweep.save("again.json", bench)
    compare(sweep, bench, scaled(bench, [1.2]), "--new-repeat", "again.json")
    sweep.save("again.json", scaled(bench, [1.2]))
    compare(sweep, bench, scaled(bench, [1.7], control_ns=5500), "--new-repeat", "again.json", status=1)


def test_another_device_is_a_regression_unless_allowed(sweep, bench):
    other = scaled(bench, [3] * 12)
    other["context"]["backends"][0]["device"] = "PoCL"
    assert 'and is "PoCL"' in compare(sweep, bench, other, status=1)["errors"][0]
    compare(sweep, bench, other, "--allow-device-change", "cpu", status=1)
    assert "not compared" in compare(sweep, bench, other, "--allow-device-change", "unruly")["warnings"][-1]


def test_other_circumstances_are_warned_of(sweep, bench):
    other = copy.deepcopy(bench)
    other["context"]["tolerance"] = "half"
    other["context"]["host"].update(cores=999, governor="thrifty")
    warnings = compare(sweep, bench, other)["warnings"]
    assert [warning.split(" was ")[0] for warning in warnings] == [
        "the tolerance",
        "the number of cores",
        "the governor",
    ]
    compare(sweep, bench, {**bench, "complete": False}, status=1)


def test_bad_usage(sweep, opsweep):
    sweep("", "--json", "a.json")
    sweep("", "--json", "b.json", "--variant", "all")
    assert "only b.json was swept with --variant all" in opsweep.error("compare", "a.json", "b.json")
    assert "write 5% or 0.05%" in opsweep.error("compare", "a.json", "a.json", "--threshold", "0.05")
    assert "would be overwritten" in opsweep.error("compare", "a.json", "a.json", "--json", "a.json")
    assert "cannot read c.json: No such file" in opsweep.error("compare", "a.json", "c.json")


def test_a_rejection_is_not_lost_once_its_case_is_valid(opsweep):
    rejected = "matmul/dtype=s32/shape=4x4/expect=rejected"
    opsweep("run", "reshape/dtype=f32/shape=4", "--backend", "cpu", "--json", "new.json")
    opsweep("run", "reshape/dtype=f32/shape=4", rejected, "--backend", "cpu", "--json", "old.json")
    assert rejected in opsweep("compare", "old.json", "new.json", status=1).stdout
    old = opsweep.folder / "old.json"
    old.write_text(old.read_text().replace("s32", "f16"))
    opsweep("compare", "old.json", "new.json")
