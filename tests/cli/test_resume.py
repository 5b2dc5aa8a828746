"""The journal and --resume."""

import json
import signal

import pytest
from unruly import compile_plugin, not_passed, verdicts, wait_until

pytest_plugins = ["unruly"]

RESUME = ("--json", "r.json", "--resume")
KILLED = -signal.SIGKILL


def stop_at(sweep, case, number, *more, faults=""):
    process = sweep.start(f"{faults} hang:{case}", "--json", "r.json", *more, until=case)
    process.send_signal(number)
    process.wait()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_only_what_is_left_is_run(sweep, number):
    faults = "wrong:2 segv:3 wrong:9"
    straight = sweep.report(faults, status=1)
    stop_at(sweep, 6, number, faults=faults)
    sweep(faults, *RESUME, status=1)
    assert sorted(set(sweep.prepared())) == list(range(6, 13))
    resumed = sweep.load("r.json")
    assert resumed["complete"] and verdicts(resumed) == verdicts(straight)
    assert [one.get("repro") for one in resumed["results"]] == [one.get("repro") for one in straight["results"]]
    assert [path.name for path in sweep.folder.glob("r.json*")] == ["r.json"]


def test_orderly_stops_blame_nothing(sweep):
    stop_at(sweep, 6, signal.SIGKILL)
    for _ in range(2):
        stop_at(sweep, 6, signal.SIGTERM, "--resume")
        assert sweep.load("r.json")["summary"]["total"] == 5
    sweep("", *RESUME)


def test_deaths_in_different_cases_blame_nothing(sweep):
    for case in (3, 5, 8):
        stop_at(sweep, case, signal.SIGKILL, "--resume")
    sweep("", *RESUME)


def test_a_second_death_blames_the_case_and_not_those_beside_it(sweep):
    sweep("hang:4 hang:5 kill:6", *RESUME, "--jobs", 3, status=KILLED)
    sweep("kill:6", *RESUME, "--jobs", 3, status=KILLED)
    sweep("kill:6", *RESUME, "--jobs", 3, status=1)
    assert 6 not in sweep.prepared()
    report = sweep.load("r.json")
    assert not_passed(report) == {6: "crash"} and report["summary"]["total"] == 12


@pytest.mark.parametrize(("rebooted", "deaths"), [(True, 1), (False, 2)])
def test_a_death_that_lost_the_end_of_the_journal(sweep, rebooted, deaths):
    sweep("kill:9", *RESUME, "--jobs", 2, status=KILLED)
    journal = sweep.folder / "r.json.journal"
    header, boot = journal.read_text().splitlines()[:2]
    journal.write_text(f"{header}\n{json.dumps({'boot': 'another'}) if rebooted else boot}\n" + "\0" * 100)
    for _ in range(deaths):
        sweep("kill:9", *RESUME, "--jobs", 2, status=KILLED)
    sweep("kill:9", *RESUME, "--jobs", 2, status=1)
    assert not_passed(sweep.load("r.json")) == {9: "crash"}


def test_a_torn_line_is_run_again(sweep):
    stop_at(sweep, 6, signal.SIGKILL)
    journal = sweep.folder / "r.json.journal"
    text = journal.read_text()
    journal.write_text(text[: text.rindex('"results"')])
    stop_at(sweep, 8, signal.SIGKILL, "--resume")
    assert sweep.prepared() == [5, 6, 7, 8]
    sweep("", *RESUME)
    assert sweep.prepared() == list(range(8, 13)) and sweep.load("r.json")["summary"]["pass"] == 12


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--seed", 1], "the seed was 0 and is 1"),
        (["--filter", "1"], "the selection was"),
        (["--shard", "1/2"], "the shard was"),
        (["--backend", "cpu,unruly"], "the list of backends was"),
        (["--tolerance", "half"], "the tolerance was"),
    ],
)
def test_another_sweep_is_refused(sweep, flags, cause):
    stop_at(sweep, 6, signal.SIGKILL)
    before = (sweep.folder / "r.json.journal").read_bytes()
    assert cause in sweep("", *RESUME, *flags, status=2).stderr
    assert (sweep.folder / "r.json.journal").read_bytes() == before


def test_other_binaries_are_refused(sweep):
    (sweep.folder / "kernels").mkdir()
    (sweep.folder / "kernels/reshape.cl").write_text("// one")
    stop_at(sweep, 6, signal.SIGKILL, "--cl-source", "kernels")
    (sweep.folder / "kernels/reshape.cl").write_text("// two")
    assert "the build (cl_source) was" in sweep("", *RESUME, "--cl-source", "kernels", status=2).stderr
    (sweep.folder / "kernels/reshape.cl").write_text("// one")
    sweep.plugin = compile_plugin(sweep.folder / "unruly.so", "-O1")
    assert "the build (plugin unruly) was" in sweep("", *RESUME, "--cl-source", "kernels", status=2).stderr


def test_without_a_journal(sweep):
    assert "--resume needs --json" in sweep("", "--resume", status=2).stderr
    assert "nothing to resume" in sweep("wrong:2", *RESUME, status=1).stdout
    first = sweep.load("r.json")
    assert "nothing is left to run" in sweep("", *RESUME, status=1).stdout
    assert sweep.prepared() == [] and sweep.load("r.json") == first
    assert "the seed was" in sweep("", *RESUME, "--seed", 1, status=2).stderr
    assert [path.name for path in sweep.folder.glob("r.json*")] == ["r.json"]


def test_an_unfinished_report_is_enough(sweep):
    stop_at(sweep, 6, signal.SIGTERM)
    (sweep.folder / "r.json.journal").unlink()
    stop_at(sweep, 9, signal.SIGKILL, "--resume")
    sweep("", *RESUME)
    assert sweep.prepared() == list(range(9, 13)) and sweep.load("r.json")["summary"]["pass"] == 12


def test_starting_again_keeps_the_old_journal(sweep):
    stop_at(sweep, 6, signal.SIGKILL)
    assert "r.json.journal.old" in sweep("", "--json", "r.json").stdout
    assert len(sweep.prepared()) == 12
    (sweep.folder / "r.json.journal.old").rename(sweep.folder / "r.json.journal")
    sweep("", *RESUME)
    assert sweep.prepared() == list(range(6, 13))


def test_one_sweep_at_a_time(sweep):
    process = sweep.start("hang:2", "--json", "r.json", until=2)
    try:
        assert "in use by another sweep" in sweep("", *RESUME, status=2).stderr
    finally:
        process.kill()
        wait_until(lambda: process.poll() is not None)


def test_dumped_failures_are_kept(sweep):
    stop_at(sweep, 6, signal.SIGKILL, "--dump-failures", "d", faults="wrong:2")
    sweep("wrong:9", *RESUME, "--dump-failures", "d", status=1)
    assert not_passed(sweep.opsweep.report("check", "d", status=1)) == {2: "fail", 9: "fail"}
