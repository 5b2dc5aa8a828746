"""Declaring an arithmetic, what a failure meets, and the probes that stand between a kernel and its time."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from conftest import ROOT, compile_library

SHALLOW = "matmul/dtype=f32/shape=4x256/columns=16"
DEEP = "matmul/dtype=f32/shape=1x28672/columns=4"
QUICK = ("--max-time", 0.005)


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    library = tmp_path_factory.mktemp("narrow") / "narrow.so"
    return ("--plugin", compile_library(ROOT / "tests/plugins/narrow_matmul.c", library, "-O1"))


def only(report):
    (result,) = report["results"]
    return result


def test_each_variant_is_judged_under_its_own_declaration(opsweep, narrow):
    results = opsweep.report("run", SHALLOW, *narrow, "--variant", "all", status=1)["results"]
    found = {one["variant"]: (one["status"], one.get("arithmetic"), one.get("meets")) for one in results}
    # It crashes on a probe, but only `meets` asked for that, and so the result stays as it was.
    assert found.pop("bf16_fragile")[:2] == ("fail", "default")
    assert found == {
        "exact": ("pass", "default", None),
        "bf16": ("fail", "default", "operands=bf16"),
        "bf16_declared": ("pass", "operands=bf16", None),
        "bf16_lossy": ("fail", "default", "none"),
        "bf16_lossy_declared": ("fail", "operands=bf16", "none"),
        "misspelt": ("fail", None, None),
        "lossy": ("fail", "default", "none"),
    }
    assert any("not valid" in one.get("reason", "") and "bf61" in one["reason"] for one in results)


def test_the_flag_overrules_a_declaration_and_is_in_the_repro(opsweep, narrow):
    opsweep("run", SHALLOW, *narrow, "--variant", "bf16", "--arithmetic", "operands=bf16")
    declared = ("run", SHALLOW, *narrow, "--variant", "bf16_declared")
    result = only(opsweep.report(*declared, "--arithmetic", "default", status=1))
    assert (result["arithmetic"], result["meets"]) == ("default", "operands=bf16")
    opsweep(*shlex.split(result["repro"])[1:], status=1)


def test_a_backend_learns_what_is_allowed(opsweep, narrow):
    assert only(opsweep.report("run", SHALLOW, *narrow))["variant"] == "exact"
    assert (
        only(opsweep.report("run", SHALLOW, *narrow, "--arithmetic", "operands=bf16"))["variant"] == "bf16_if_allowed"
    )


@pytest.mark.parametrize(
    ("text", "said"), [("tf32", "not KEY=VALUE"), ("operands=fp8", "int8:row"), ("tie=any", "ties"), ("", "empty")]
)
def test_a_wrong_arithmetic_is_refused(opsweep, text, said):
    error = opsweep.error("run", SHALLOW, "--arithmetic", text)
    assert "--arithmetic" in error and said in error


def test_a_lost_term_that_hides_in_a_loose_bound_meets_none(opsweep, narrow):
    lossy = ("run", "matmul/dtype=f32/shape=1x14336/columns=2", *narrow, "--variant", "bf16_lossy")
    seed = next(seed for seed in range(20) if hides(opsweep, *lossy, "--seed", seed))
    assert only(opsweep.report(*lossy, "--seed", seed, status=1))["meets"] == "none"


def hides(opsweep, *command):
    """Whether the case fails by default, but passes once bf16 is allowed."""

    def fails(*flags):
        return opsweep(*command, *flags, status=None).returncode == 1

    return fails() and not fails("--arithmetic", "operands=bf16")


def test_a_declaration_shows_in_every_summary(opsweep, narrow):
    files = ("--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    terminal = opsweep("run", SHALLOW, *narrow, "--variant", "all", *files, status=1).stdout
    assert "wrong for the default arithmetic; passes as operands=bf16" in terminal
    assert "wrong for operands=bf16, and no looser one explains it" in terminal
    assert "2 passed (1 under a looser arithmetic)" in terminal
    pages = [(opsweep.folder / name).read_text() for name in ("r.md", "r.html")]
    for text in (terminal, opsweep("report", "r.json").stdout, *pages):
        assert "narrow: 2 results judged under operands=bf16, as it declares" in text
        assert re.search(r"narrow: of 5 wrong results, \d would pass as operands=bf16;.* 3 under no arithmetic", text)
    junit = ElementTree.parse(opsweep.folder / "r.xml")
    assert junit.find(".//property[@name='arithmetic']").get("value") == "default; operands=bf16"
    assert [out.text for out in junit.iter("system-out")] == ["passed under operands=bf16"]
    assert "passes as operands=bf16" in junit.find(".//failure").text


def test_other_commands_keep_to_the_arithmetic_of_a_report(opsweep, narrow):
    run = ("run", SHALLOW, *narrow)
    opsweep(*run, "--variant", "exact", "--json", "strict.json")
    opsweep(*run, "--variant", "exact", "--arithmetic", "operands=bf16", "--json", "loose.json")
    compared = opsweep("compare", "strict.json", "loose.json").stdout
    assert "now judged under operands=bf16" in compared and 'arithmetic was "as declared"' in compared

    stopped = (*run, "matmul/dtype=f32/shape=3x99", "--variant", "lossy", "--json", "r.json", "--jobs", 1)
    opsweep(*stopped, "--arithmetic", "operands=f16", "--fail-fast", status=1)
    assert "arithmetic" in opsweep.error(*stopped, "--resume")
    opsweep(*stopped, "--arithmetic", "operands=f16", "--resume", status=1)
    again = opsweep.report("run", *narrow, "--rerun-failed", "r.json", status=1)
    assert {one["arithmetic"] for one in again["results"]} == {"operands=f16"}


def test_a_time_is_given_only_after_the_probes(opsweep, narrow):
    sound = only(opsweep.report("bench", DEEP, *narrow, "--variant", "bf16_declared", *QUICK))
    assert sound["probes"] == ["sparse", "integers", "positive"] and "timing" in sound
    lossy = (DEEP, *narrow, "--variant", "bf16_lossy_declared")
    opsweep("run", *lossy)
    result = only(opsweep.report("bench", *lossy, *QUICK, status=1))
    assert result["reason"].startswith("on its probe fill=") and result["meets"] == "none" and "timing" not in result


@pytest.mark.parametrize(
    ("fault", "meets"),
    [
        ("factors_in_tf32", "operands=tf32"),
        ("factors_in_f16", "operands=f16"),
        ("factors_in_bf16", "operands=bf16"),
        ("activations_in_int8", "operands=int8:32"),
        ("last_term_lost", "none"),
        ("last_term_lost_in_int8", "none"),
        ("middle_term_doubled", "none"),
        ("all_zeros", "none"),
    ],
)
def test_a_wrong_deep_product_gets_no_time_and_is_named(opsweep, fault, meets):
    arguments = ("bench", DEEP, "--backend", "faults", "--variant", f"depth.{fault}", *QUICK)
    result = only(opsweep.report(*arguments, status=1))
    assert result["meets"] == meets and "timing" not in result
    if meets != "none":
        opsweep(*arguments, "--arithmetic", meets)


def test_a_long_softmax_of_codes_is_probed_with_peaks(opsweep):
    case = "softmax/dtype=qasymm8_signed/shape=1x128256/qinfo=0.1:3"
    assert only(opsweep.report("bench", case, "--backend", "cpu", *QUICK))["probes"] == ["peaks"]
    assert case not in opsweep("selftest", case, "--only", "blind").stdout


def test_no_benchmark_of_a_product_is_blind(opsweep):
    text = opsweep("selftest", "matmul", "--mode", "benchmark", "--arithmetic", "default").stdout
    cases = str(len(opsweep.ids("matmul", "--mode", "benchmark")))
    assert ["matmul", cases, cases, "0", "0"] in [line.split() for line in text.splitlines()]


def test_selftest_finds_deep_sums_sharp_and_lists_a_blind_case(opsweep):
    groups = [
        {"op": "matmul", "sweep": {"dtype": "f32", "shape": "1x28672", "columns": 64}},
        {"op": "matmul", "sweep": {"dtype": "f32", "shape": "2x64", "clamp": "0:0"}},
    ]
    (opsweep.folder / "d.json").write_text(json.dumps({"schema": "opsweep-dataset/1", "groups": groups}))
    text = opsweep("selftest", "--dataset", "d.json", "--only", "blind", "--arithmetic", "operands=int8:32").stdout
    assert "28672" not in text and "clamp=0:0 passes zeros, a lost term, the next lower precision\n" in text
    assert ["matmul", "2", "1", "1", "0"] in [line.split() for line in text.splitlines()]
