"""Ways in which a sweep that proves nothing, or a stale file, could pass for a green run."""

import json
import os
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import PROGRAM, compile_library
from unruly import compile_plugin, not_passed, wait_until

pytest_plugins = ["unruly"]


def test_resume_notices_a_changed_output(opsweep):
    opsweep("export", "reshape", "--dtype", "f32", "--shape", "5..6", "--dir", "v")
    cases = json.loads((opsweep.folder / "v/cases.json").read_text())["cases"]
    for case in cases:
        np.save(opsweep.folder / "v" / case["output"], np.load(opsweep.folder / "v" / case["inputs"]["input"]))
    command = ["check", "v", "--json", "c.json", "--resume"]
    assert "2 passed" in opsweep(*command).stdout
    output = opsweep.folder / "v" / cases[0]["output"]
    before = output.stat()
    np.save(output, np.load(output) + 1)
    os.utime(output, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "1 passed, 1 failed" in opsweep(*command, status=1).stdout


def test_resume_notices_a_rebuilt_library_behind_a_plugin(sweep):
    def build_library(number):
        (sweep.folder / "behind.c").write_text(f"int behind(void) {{ return {number}; }}")
        return compile_library(sweep.folder / "behind.c", sweep.folder / "libbehind.so")

    sweep.plugin = compile_plugin(sweep.folder / "front.so", "-Wl,--no-as-needed", build_library(1))
    sweep("", "--json", "r.json")
    sweep("", "--json", "r.json", "--resume")
    build_library(2)
    assert "build (plugin's libraries unruly)" in sweep("", "--json", "r.json", "--resume", status=2).stderr


def test_resume_retries_what_was_killed_from_outside(sweep):
    process = sweep.start("hang:5", "--json", "r.json", until=5)
    for attempt in (1, 2):
        wait_until(lambda attempt=attempt: sweep.prepared().count(5) == attempt)
        os.kill(sweep.log()[-1][1], signal.SIGKILL)
    assert process.wait() == 1 and not_passed(sweep.load("r.json")) == {5: "crash"}
    sweep("", "--json", "r.json", "--resume")
    assert sweep.prepared() == [5] and sweep.load("r.json")["summary"]["pass"] == 12


def test_rerun_failed_refuses_a_report_that_is_behind_its_journal(sweep):
    sweep("", "--json", "r.json")
    process = sweep.start("wrong:2 hang:5", "--json", "r.json", until=5)
    process.kill()
    process.wait()
    assert "older than the unfinished sweep" in sweep("", "--rerun-failed", "r.json", status=2).stderr


def test_rerun_failed_takes_the_report_of_a_sweep_that_stopped_in_order(sweep):
    sweep("wrong:2", "--json", "r.json", "--fail-fast", status=1)
    assert not_passed(sweep.report("wrong:2", "--rerun-failed", "r.json", status=1)) == {2: "fail"}


@pytest.mark.parametrize("command", ["run", "bench"])
def test_shards_that_ran_no_kernel_do_not_merge_to_green(sweep, opsweep, command):
    for shard in (1, 2):
        sweep("refuse:0", "--shard", f"{shard}/2", "--json", f"{shard}.json", command=command)
    for joiner in ("merge", "report"):
        assert "unruly supported no case" in opsweep.error(joiner, "1.json", "2.json", "--junit", "r.xml")
        assert ElementTree.parse(sweep.folder / "r.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize("command", [["run"], ["bench"], ["tune", "--output", "t"]])
def test_a_mistyped_variant_is_an_error(opsweep, command):
    assert "supported no case" in opsweep.error(
        *command, "softmax/dtype=f32/shape=4x9", "--backend", "cpu", "--variant", "typo"
    )


def test_a_benchmark_may_name_a_peer_that_lacks_the_operator(sweep):
    sweep.cases = 1
    assert "unruly supported no case" in sweep("refuse:0", "--backend", "cpu,unruly", command="bench").stdout


def test_rejections_are_counted_apart(opsweep):
    cases = ["softmax/dtype=f32/shape=4x9", "softmax/dtype=f32/shape=4x9/axis=5/expect=rejected"]
    text = opsweep(
        "run", *cases, "--backend", "cpu", "--json", "r.json", "--markdown", "r.md", "--junit", "r.xml"
    ).stdout
    summary = json.loads((opsweep.folder / "r.json").read_text())["summary"]
    assert (summary["pass"], summary["rejected"]) == (2, 1)
    for shown in (text, (opsweep.folder / "r.md").read_text(), opsweep("report", "r.json").stdout):
        assert "1 passed, 0 failed, 1 rejected as expected" in shown
    assert ElementTree.parse(opsweep.folder / "r.xml").find(".//property[@name='rejected']").get("value") == "1"


@pytest.mark.parametrize("more", [[], ["--json", "-"]])
def test_reports_are_written_though_the_reader_has_left(sweep, more):
    sweep("", "--junit", "r.xml")
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, *sweep.arguments("--junit", "r.xml", *more)]
    done = subprocess.run(
        command, cwd=sweep.folder, env=sweep.env("wrong:3"), stdout=writer, stderr=writer, check=False
    )
    os.close(writer)
    assert done.returncode == 1 and ElementTree.parse(sweep.folder / "r.xml").getroot().get("failures") == "1"


def test_a_known_failure_says_that_it_hides_crashes(sweep, opsweep):
    def known(**more):
        sweep.save(
            "k.json", {"schema": "opsweep-known/1", "failures": [{"op": "reshape", "reason": "last bit", **more}]}
        )
        return "--known", "k.json"

    assert "hides" not in sweep("wrong:0", *known(), "--json", "old.json").stdout
    assert '"last bit" hides 12 crashes' in sweep("segv:0", *known(), "--json", "new.json").stdout
    assert "now crashes" in opsweep("compare", "old.json", "new.json").stdout
    assert "hides" not in sweep("segv:0", *known(status="crash")).stdout
    sweep("segv:0", *known(status="fail"), status=1)


def test_a_benchmark_is_not_compared_with_a_run(sweep, opsweep):
    sweep.cases = 1
    sweep("", "--json", "bench.json", "--max-time", 0.01, command="bench")
    sweep("", "--json", "run.json")
    assert "bench.json has times and run.json has none" in opsweep("compare", "bench.json", "run.json", status=1).stdout


def test_a_summary_that_contradicts_its_results(sweep, opsweep):
    report = sweep.report("wrong:3", status=1)
    report["results"] = [one for one in report["results"] if one["status"] == "pass"]
    sweep.save("cut.json", report)
    complaint = "the summary of cut.json contradicts its results: fail is 1 and not 0"
    assert complaint in opsweep("report", "cut.json").stderr
    assert complaint in opsweep("compare", "cut.json", "cut.json", status=1).stdout
    assert complaint in opsweep("merge", "cut.json", "--json", "all.json", status=2).stderr
    assert complaint in sweep("", "--rerun-failed", "cut.json", status=2).stderr
