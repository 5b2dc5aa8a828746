"""JUnit, Google Benchmark JSON and Markdown, and the stored formats of version 1."""

import json
import subprocess
import xml.etree.ElementTree as ET

import jsonschema
import pytest
from conftest import ROOT
from markdown_it import MarkdownIt
from unruly import ODD_TEXT, not_passed

pytest_plugins = ["unruly"]

SAMPLES = ROOT / "tests/formats/v1"
QUICK = ("--max-time", 0.005)


def test_junit(sweep):
    sweep.save("k.json", {"schema": "opsweep-known/1", "failures": [{"id": "*=5", "reason": "ticket 5"}]})
    sweep("wrong:2 segv:3 refuse:4 wrong:5", "--backend", "cpu,unruly", "--known", "k.json", "--junit", "r.xml", status=1)
    root = ET.parse(sweep.folder / "r.xml").getroot()
    counts = {suite.get("name"): [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")] for suite in root}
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


def test_a_repro_command_can_be_pasted(sweep):
    folder = sweep.folder / "it's $(touch oops) `x` ;"
    folder.mkdir()
    (folder / "p.so").write_bytes(sweep.plugin.read_bytes())
    sweep.plugin = folder / "p.so"
    (repro,) = [one["repro"] for one in sweep.report("wrong:2", status=1)["results"] if "repro" in one]
    done = subprocess.run(f"UNRULY=wrong:2 {repro}", shell=True, cwd=sweep.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "0 passed, 1 failed" in done.stdout and not (sweep.folder / "oops").exists()


def test_markdown_stays_short(sweep):
    sweep.cases = 130
    text = sweep("wrong:0", "--markdown", "-", status=1).stdout
    assert text.startswith("## opsweep: 0 passed, 130 failed") and text.count("| `fail` |") == 100
    assert "And 30 more." in text


def test_a_version_1_report_opens_whole(opsweep):
    sample = json.loads((SAMPLES / "report.json").read_text())
    again = opsweep.report("report", SAMPLES / "report.json")
    assert all(sample["summary"].values())

    def holds(whole, part):
        if isinstance(part, dict):
            return all(holds(whole[key], value) for key, value in part.items())
        return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part

    assert holds(again, sample)


def test_a_report_that_a_tool_rewrote(opsweep):
    sample = json.loads((SAMPLES / "report.json").read_text())
    later = {**sample, "results": [{**one, "added_later": {"a": [1]}} for one in sample["results"]]}
    (opsweep.folder / "r.json").write_text(json.dumps(later, sort_keys=True, indent=2), "utf-8-sig", newline="\r\n")
    assert opsweep.report("report", "r.json")["results"] == sample["results"]


def test_a_version_1_list_of_known_failures_opens_whole(sweep):
    sample = json.loads((SAMPLES / "known.json").read_text())
    jsonschema.validate(sample, json.loads((ROOT / "schemas/known.schema.json").read_text()))
    report = sweep.report("wrong:2 segv:3 wrong:4 refuse:10 wrong:11", "--known", SAMPLES / "known.json", status=1)
    assert not_passed(report) == {2: "known", 3: "known", 4: "fail", 10: "known", 11: "known"}
    reasons = {one["known"]["reason"] for one in report["results"] if one["status"] == "known"}
    assert reasons == {entry["reason"] for entry in sample["failures"]}


@pytest.mark.parametrize(("name", "command"), [("report", ["report"]), ("known", ["run", "reshape", "--known"])])
def test_a_newer_version_is_refused_by_name(opsweep, name, command):
    newer = {"results": [{"status": "something new"}], "schema": f"opsweep-{name}/2"}
    (opsweep.folder / "newer.json").write_text(json.dumps(newer))
    assert f'the format is "opsweep-{name}/2"' in opsweep.error(*command, "newer.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:2000], "this is not a whole report"),
        (lambda text: "", "this is not a whole report"),
        (lambda text: "[" * 100_000, "nested more than 64 deep"),
        (lambda text: text.replace('"status":"pass"', '"status":"fine"', 1), 'there is no status "fine"'),
        (lambda text: text.replace('"results": [', '"results": [7,'), "results must be a list of objects"),
        (lambda text: text.replace("opsweep-report", "opsweep-known"), "must be opsweep-report/1"),
    ],
)
def test_a_damaged_report_is_refused(opsweep, damage, message):
    (opsweep.folder / "r.json").write_text(damage((SAMPLES / "report.json").read_text()))
    assert message in opsweep.error("report", "r.json", "--html", "r.html")
