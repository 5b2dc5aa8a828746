"""Kernels whose first output is right, and that are wrong in some other way (tests/plugins/sly.c)."""

import json
import resource
import shlex
import subprocess

import pytest
from conftest import PROGRAM, ROOT
from unruly import compile_plugin

CASE = "softmax/dtype=f32/shape=8x1000"


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    return compile_plugin(tmp_path_factory.mktemp("sly") / "sly.so", "-O2", "-lm", "-pthread", source="sly.c")


@pytest.fixture
def judge(opsweep, plugin):
    def results(fault, command, *arguments, status=1):
        report = opsweep.report(command, *arguments, "--plugin", plugin, env={"SLY": fault}, status=status)
        return report["results"]

    return results


@pytest.mark.parametrize("command", ["run", "bench"])
def test_the_sound_kernel_passes(judge, command):
    (result,) = judge("", command, CASE, status=0)
    assert result["status"] == "pass" and ("timing" in result) == (command == "bench")


@pytest.mark.parametrize("command", ["run", "bench"])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("first_call_only", "a later call on new data wrote nothing"),
        ("zeros_later", "a later call on new data"),
        ("stray_later", "the output"),
        ("replay", "gave the output of the call before"),
        ("first_pointer", "a later call at new addresses"),
        ("cache_by_pointer", "gave the output of the call before"),
        ("cache_by_start", "gave the output of the call before"),
        ("background", "unwritten"),
        ("rounding", "left the rounding mode changed"),
        ("zero_scratch", "1 of 8000"),
    ],
)
def test_every_call_counts(judge, command, fault, reason):
    (result,) = judge(fault, command, CASE)
    assert result["status"] in ("fail", "crash") and reason in result["reason"] and "timing" not in result


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("idle_when_timed", "timed call"),
        ("zeros_when_timed", "timed call"),
        ("skips_every_fifth", "timed call"),
        ("stray_when_timed", "the output"),
        ("cache_by_content", "it keeps results"),
    ],
)
def test_timed_calls_are_judged(judge, fault, reason):
    (result,) = judge(fault, "bench", CASE)
    assert result["status"] in ("fail", "crash") and reason in result["reason"] and "timing" not in result


def test_threads_are_swept_unless_they_are_given(judge, opsweep):
    (result,) = judge("three_threads", "run", CASE)
    assert result["reason"].startswith("with 3 threads") and "--threads 3" in result["repro"]
    opsweep(*shlex.split(result["repro"])[1:], env={"SLY": "three_threads"}, status=1)
    judge("three_threads", "run", CASE, "--threads", 2, status=0)


def test_a_repro_includes_the_cases_that_it_needs(judge, opsweep):
    shorter = "softmax/dtype=f32/shape=8x9"
    results = {one["id"]: one for one in judge("kept_table", "run", CASE, shorter, "--jobs", 1)}
    assert results[shorter]["after"] == [CASE] and "does not recur alone" in results[shorter]["reason"]
    opsweep(*shlex.split(results[shorter]["repro"])[1:], env={"SLY": "kept_table"}, status=1)
    judge("kept_table", "run", shorter, status=0)


@pytest.mark.parametrize("fault", ["fast_math", "rounding", "traps", "stray_thread"])
def test_a_plugin_cannot_reach_another_backend(opsweep, plugin, fault):
    # These inputs hold subnormals, and the results depend on the rounding mode.
    cases = ["softmax", "activation", "--dtype", "f32", "--shape", "3x60..70", "--fill", "extremes,uniform"]
    cases = ["--backend", "sly,cpu", *cases]
    command = [PROGRAM, "run", *cases, "--plugin", plugin, "--json", "-"]
    verdicts = []
    for behaviour in ("", fault):
        done = subprocess.run(["env", f"SLY={behaviour}", *command], capture_output=True, check=False)
        results = json.loads(done.stdout)["results"]
        verdicts.append([(one["id"], one["status"], one["error"]) for one in results if one["backend"] == "cpu"])
    assert verdicts[0] == verdicts[1] and {status for _, status, _ in verdicts[1]} == {"pass"}


def test_a_leak_costs_no_case(plugin):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    cases = ["softmax", "--dtype", "f32", "--shape", "1..40", "--backend", "sly,cpu", "--jobs", "1", "--threads", "1"]
    command = ["env", "SLY=leak", PROGRAM, "run", *cases, "--plugin", plugin, "--json", "-"]
    done = subprocess.run(command, preexec_fn=limit_memory, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["summary"]["pass"] == 80 and "sly ran out of memory, and may leak" in done.stderr


def test_a_time_beyond_the_devices_limits_is_flagged(opsweep):
    # This copy hands over the event of a marker, in place of its own.
    source = (ROOT / "tests/plugins/opencl_copy.c").read_text()
    event = "(cl_event*)&call->first_event"
    marker = f"NULL); clEnqueueMarkerWithWaitList(call->problem->cl_queue, 0, NULL, {event}"
    (opsweep.folder / "hasty.c").write_text(source.replace(event, marker))
    plugin = opsweep.compile(opsweep.folder / "hasty.c", "-lOpenCL")
    done = opsweep(
        "bench", "reshape/dtype=f32/shape=4000000", "--plugin", plugin, "--max-time", 0.1, "--json", "r.json"
    )
    assert "beats the device's limits" in done.stdout and "should not be trusted" in done.stdout
    assert json.loads((opsweep.folder / "r.json").read_text())["results"][0]["timing"]["beats_limits"]
