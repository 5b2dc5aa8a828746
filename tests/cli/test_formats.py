"""JUnit, Google Benchmark JSON and Markdown."""

import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from markdown_it import MarkdownIt
from unruly import ODD_TEXT

pytest_plugins = ["unruly"]

QUICK = ("--max-time", 0.005)


def test_junit(sweep):
    sweep.save("k.json", {"schema": "opsweep-known/1", "failures": [{"id": "*=5", "reason": "ticket 5"}]})
    sweep(
        "wrong:2 segv:3 refuse:4 wrong:5", "--backend", "cpu,unruly", "--known", "k.json", "--junit", "r.xml", status=1
    )
    root = ET.parse(sweep.folder / "r.xml").getroot()
    counts = {
        suite.get("name"): [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")] for suite in root
    }
    assert counts == {"reshape.cpu": [12, 0, 0, 0], "reshape.unruly": [12, 1, 1, 2]} and root.get("tests") == "24"
    assert "repro: " in root.find(".//testcase[@name='reshape/dtype=f32/shape=2']/failure").text
    assert {one.get("message") for one in root.iter("skipped")} == {"unruly", "known: ticket 5"}


def test_benchmark_json(sweep, opsweep):
    sweep.cases = 3
    sweep("wrong:2", *QUICK, "--json", "r.json", "--benchmark-json", "b.json", command="bench", status=1)
    report, rows = sweep.load("r.json"), sweep.load("b.json")["benchmarks"]
    if report["context"]["backends"][0]["emulated"]:
        pytest.skip("emulated timings are left out")
    assert [row["name"] for row in rows] == [f"reshape/dtype=f32/shape={n}@unruly" for n in (1, 3)]
    assert rows[0]["real_time"] == rows[0]["cpu_time"] == report["results"][0]["timing"]["median_ns"]
    assert (rows[0]["time_unit"], rows[0]["threads"]) == ("ns", 1) and rows[0]["iterations"] > 0
    assert sweep.load("b.json")["context"]["caches"] == []

    report["context"]["backends"][0]["emulated"] = True
    sweep.save("r.json", report)
    assert json.loads(opsweep("report", "r.json", "--benchmark-json", "-").stdout)["benchmarks"] == []


def test_google_benchmarks_own_tool_reads_it(sweep):
    sweep("", *QUICK, "--benchmark-json", "old.json", command="bench")
    new = sweep.load("old.json")
    for row in new["benchmarks"]:
        row["real_time"] *= 1.25
    sweep.save("new.json", new)
    command = [sys.executable, "/usr/share/benchmark/compare.py", "--no-color", "benchmarks", "old.json", "new.json"]
    lines = subprocess.check_output(command, cwd=sweep.folder, text=True).splitlines()
    changes = {line.split()[0]: line.split()[1] for line in lines if line.startswith("reshape/")}
    assert changes == {f"reshape/dtype=f32/shape={n}@unruly": "+0.2500" for n in range(1, 13)}


def code_spans(markdown):
    """Those of a text that has no other markup than plain text beside them."""
    tokens = MarkdownIt().enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or []]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not any(token.type == "html_block" or "onerror" in token.content for token in inline if token.type == "text")
    return [token.content for token in inline if token.type == "code_inline"]


def test_odd_bytes_stay_text(sweep, opsweep):
    sweep.text = ODD_TEXT
    sweep("", "--json", "old.json")
    outputs = ("--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--benchmark-json", "b.json")
    done = sweep("error:2", "--label", f"{ODD_TEXT.replace('=', '')}={ODD_TEXT}", *outputs, status=1)
    assert "\x1b" not in done.stdout
    kept = ODD_TEXT.encode(errors="surrogateescape").decode(errors="replace")
    report = sweep.load("r.json")
    assert report["context"]["backends"][0]["driver"] == kept and kept in report["context"]["labels"].values()
    assert kept in sweep.load("b.json")["context"].values()

    shown = kept.split("\x1b")[0]
    assert shown in ET.parse(sweep.folder / "r.xml").find(".//failure").get("message")
    assert sum(shown in span for span in code_spans((sweep.folder / "r.md").read_text())) == 3
    compared = opsweep("compare", "old.json", "r.json", "--markdown", "-", status=1)
    assert any(shown in span for span in code_spans(compared.stdout)) and "\x1b" not in compared.stderr


@pytest.mark.parametrize("name", ["it's $(touch oops) `x` ;", os.fsdecode(b"'$(touch oops)\n\x1b7\xff")], ids=range(2))
def test_a_repro_command_can_be_pasted(sweep, name):
    folder = sweep.folder / name
    folder.mkdir()
    (folder / "p.so").write_bytes(sweep.plugin.read_bytes())
    sweep.plugin = folder / "p.so"
    (repro,) = [one["repro"] for one in sweep.report("wrong:2", status=1)["results"] if "repro" in one]
    done = subprocess.run(["bash", "-c", f"UNRULY=wrong:2 {repro}"], cwd=sweep.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "0 passed, 1 failed" in done.stdout and not (sweep.folder / "oops").exists()


def test_markdown_stays_short(sweep):
    sweep.cases = 130
    text = sweep("wrong:0", "--markdown", "-", status=1).stdout
    assert text.startswith("## opsweep: 0 passed, 130 failed") and text.count("| `fail` |") == 1
    assert "130 cases of reshape on unruly" in text
    text = sweep("refuse:0", "--backend", "cpu,unruly", "--require-support", "--markdown", "-", status=1).stdout
    assert text.count("--backend unruly") == 100 and "And 30 more." in text
