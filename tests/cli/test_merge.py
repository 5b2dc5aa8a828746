"""Shards, and putting them together again."""

import signal

import pytest
from unruly import compile_plugin, verdicts

pytest_plugins = ["unruly"]

MERGE = ("merge", "1.json", "2.json", "--json", "all.json")


def run_shard(sweep, index, *more, count=2):
    sweep("", "--shard", f"{index}/{count}", "--json", f"{index}.json", *more)


def test_three_shards_with_one_killed_equal_a_straight_run(sweep, opsweep):
    sweep.cases = 400
    faults = "wrong:7 segv:50 abort:51 wrong:333 refuse:90"
    both = ("--backend", "cpu,unruly", "--jobs", 2)
    straight = sweep.report(faults, *both, status=1)
    for index in (1, 2, 3):
        flags = (*both, "--shard", f"{index}/3", "--json", f"{index}.json", "--label", f"node=n{index}", "--resume")
        cases = [int(name.split("=")[-1]) for name in opsweep.ids(*sweep.arguments()[1:6], "--shard", f"{index}/3")]
        if index == 2:
            sweep(f"{faults} kill:{cases[60]}", *flags, status=-signal.SIGKILL)
        sweep(faults, *flags, status=int(bool({7, 50, 51, 333} & set(cases))))
    merged = opsweep.report("merge", "3.json", "1.json", "2.json")
    assert merged["complete"] and merged["summary"] == straight["summary"] and verdicts(merged) == verdicts(straight)
    assert merged["context"]["shard"] == {"index": 1, "count": 1}
    assert merged["context"]["labels"] == {"node": "n3, n1, n2"}
    assert verdicts(opsweep.report("report", "1.json", "2.json", "3.json")) == verdicts(straight)


def test_missing_shards_are_named(sweep, opsweep):
    run_shard(sweep, 1, count=4)
    run_shard(sweep, 2, count=4)
    assert "shards 3/4, 4/4 are missing" in opsweep.error(*MERGE)
    assert not (sweep.folder / "all.json").exists()
    opsweep(*MERGE, "--partial")
    assert not sweep.load("all.json")["complete"]
    sweep("", "--json", "all.json", "--resume")
    assert sweep.load("all.json")["summary"]["pass"] == 12 and len(sweep.prepared()) < 12


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shard", "1/2"], "both are shard 1/2"),
        (["--shard", "2/3"], "one is a shard of 2, and one of 3"),
        (["--shard", "2/2", "--seed", 1], "the seed was 0 and is 1"),
        (["--shard", "2/2", "--filter", "1"], "the selection was"),
        (["--shard", "2/2", "--backend", "cpu"], "the list of backends was"),
    ],
)
def test_parts_that_do_not_fit_are_refused(sweep, opsweep, flags, cause):
    run_shard(sweep, 1)
    sweep("", *flags, "--json", "2.json")
    assert cause in opsweep.error(*MERGE)


def test_another_build_or_driver_needs_leave(sweep, opsweep):
    run_shard(sweep, 1)
    sweep.plugin = compile_plugin(sweep.folder / "unruly.so", "-O1")
    sweep.text = "newer"
    run_shard(sweep, 2)
    assert "the build (plugin unruly) was" in opsweep.error(*MERGE)
    assert 'the driver of unruly was "unruly" and is "newer"' in opsweep.error(*MERGE, "--allow-build-change")
    opsweep(*MERGE, "--allow-build-change", "--allow-device-change", "unruly")


def test_unfinished_and_stale_shards_are_refused(sweep, opsweep):
    run_shard(sweep, 1)
    run_shard(sweep, 2)
    sweep("kill:0", "--shard", "2/2", "--json", "2.json", status=-signal.SIGKILL)
    assert "2.json is older than the unfinished sweep" in opsweep.error(*MERGE)
    sweep("wrong:0", "--shard", "2/2", "--json", "2.json", "--fail-fast", status=1)
    assert "2.json is unfinished" in opsweep.error(*MERGE)


def test_whole_sweeps_join_unless_they_overlap(sweep, opsweep):
    sweep("", "--json", "1.json")
    sweep("", "--json", "2.json", "--backend", "cpu")
    opsweep(*MERGE)
    assert verdicts(sweep.load("all.json")) == verdicts(sweep.report("", "--backend", "unruly,cpu"))
    sweep("", "--json", "2.json", "--filter", "=7")
    assert "overlap: both have reshape/dtype=f32/shape=7 on unruly" in opsweep.error(*MERGE)


def test_an_empty_shard_is_no_error(sweep, opsweep):
    sweep.cases = 1
    run_shard(sweep, 1)
    run_shard(sweep, 2)
    opsweep(*MERGE)
    assert sweep.load("all.json")["summary"]["total"] == 1
