"""Workers that crash and hang, signals, and outputs that cannot be written."""

import os
import resource
import signal
import subprocess
import time

import pytest
from conftest import PROGRAM
from unruly import is_running, not_passed, verdicts, wait_until

pytest_plugins = ["unruly"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_fault_has_its_own_case_and_backend(sweep, jobs):
    faults = "segv:2 abort:3 exit:5 hang:7 wrong:8 error:9 refuse:10"
    report = sweep.report(faults, "--backend", "cpu,unruly,reference", "--timeout", 2, "--jobs", jobs, status=1)
    assert report["complete"] and report["summary"]["total"] == 36
    found = {one["params"]["shape"][0]: one for one in report["results"] if one["status"] != "pass"}
    assert report["summary"]["pass"] == 29 and {one["backend"] for one in found.values()} == {"unruly"}
    assert not_passed(report) == {
        2: "crash",
        3: "crash",
        5: "crash",
        7: "timeout",
        8: "fail",
        9: "fail",
        10: "unsupported",
    }
    assert [found[n]["reason"] for n in (2, 3, 5)] == ["killed by SIGSEGV", "killed by SIGABRT", "exited with status 0"]
    assert not any(map(is_running, sweep.workers()))


def test_a_quick_death_keeps_its_owner(sweep):
    # With many workers, some die while the program is busy with another.
    sweep.cases = 200
    report = sweep.report("abort:0", "--backend", "cpu,unruly", "--jobs", 8, status=1)
    assert {(one["backend"], one["status"]) for one in report["results"]} == {("cpu", "pass"), ("unruly", "crash")}


def test_preparing_has_a_limit_of_its_own(sweep):
    report = sweep.report("compile:2 stall:3", "--timeout", 1.5, "--prepare-timeout", 5, status=1)
    assert not_passed(report) == {3: "timeout"}


def test_a_suspended_job_does_not_time_out(sweep):
    process = sweep.start("compile:2", "--prepare-timeout", 4, until=2)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(4.2)
    # The parent wakes first, and finds the worker no further.
    process.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    os.killpg(process.pid, signal.SIGCONT)
    assert process.wait() == 0


def test_what_a_plugin_prints_stays_out_of_the_report(sweep):
    assert sweep.report("print:0")["summary"]["pass"] == 12


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_valid_report(sweep, number):
    process = sweep.start("hang:5", "--json", "r.json", "--junit", "r.xml", until=5)
    # As `timeout` does: to the program, and then to its group.
    process.send_signal(number)
    os.killpg(process.pid, number)
    assert process.wait() == 128 + number
    report = sweep.load("r.json")
    assert not report["complete"] and report["summary"]["pass"] == report["summary"]["total"] == 4
    assert "stopped before the end" in (sweep.folder / "r.xml").read_text()
    assert not any(map(is_running, sweep.workers()))


def test_no_worker_outlives_a_killed_program(sweep):
    process = sweep.start("hang:0", "--jobs", 3, until=3)
    wait_until(lambda: len(sweep.workers()) == 3)
    process.kill()
    process.wait()
    wait_until(lambda: not any(map(is_running, sweep.workers())))


@pytest.mark.parametrize("flag", ["--json", "--html", "--junit", "--benchmark-json", "--markdown"])
def test_an_unwritable_output_is_found_first(sweep, flag):
    assert "cannot write missing/r: No such file" in sweep("", flag, "missing/r", status=2).stderr
    assert sweep.prepared() == []


def test_two_outputs_cannot_share_a_file(sweep):
    assert "cannot both go to" in sweep("", "--json", "r", "--html", "./r", status=2).stderr


def test_a_full_disk_leaves_the_previous_report_whole(sweep):
    sweep.cases = 100
    sweep("", "--json", "r.json")
    before = (sweep.folder / "r.json").read_bytes()

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    command = [PROGRAM, *sweep.arguments("--json", "r.json")]
    done = subprocess.run(command, cwd=sweep.folder, preexec_fn=limit_files, capture_output=True, text=True)
    assert done.returncode == 2 and "cannot write r.json" in done.stderr
    assert (sweep.folder / "r.json").read_bytes() == before
    sweep("", "--json", "r.json", "--resume")
    assert 0 < len(sweep.prepared()) < 100 and sweep.load("r.json")["summary"]["pass"] == 100
    assert "No space left" in sweep("", "--json", "/dev/full", status=2).stderr


def test_fail_fast(sweep):
    report = sweep.report("wrong:4 wrong:6", "--fail-fast", status=1)
    # The failure is tried once more, alone.
    assert not report["complete"] and sweep.prepared() == [1, 2, 3, 4, 4]
    assert sweep.report("wrong:12", "--fail-fast", status=1)["complete"]


def test_rerun_failed_takes_the_circumstances_of_the_report(sweep, opsweep):
    faults = "wrong:4 segv:6 refuse:7"
    sweep(faults, "--backend", "cpu,unruly", "--seed", 9, "--json", "r.json", status=1)
    command = ["run", "--rerun-failed", "r.json", "--plugin", sweep.plugin]
    again = opsweep.report(*command, env=sweep.env(faults), status=1)
    assert verdicts(again) == [one for one in verdicts(sweep.load("r.json")) if one[2] in ("fail", "crash")]
    assert again["context"]["seed"] == 9
    assert opsweep.report(*command, "--seed", 0)["context"]["seed"] == 0
    assert not_passed(sweep.report(faults, "--rerun-failed", "r.json", "--where", "shape=6", status=1)) == {6: "crash"}
    assert "would be overwritten" in opsweep.error(*command, "--json", "r.json")


def test_rerun_failed_with_nothing_to_do(sweep, opsweep):
    sweep("", "--backend", "cpu", "--json", "r.json")
    assert "nothing failed in r.json" in opsweep("run", "--rerun-failed", "r.json").stdout
