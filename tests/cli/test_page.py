"""The HTML page, in headless Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from unruly import ODD_TEXT

pytest_plugins = ["unruly"]

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
SAMPLE = ROOT / "tests/formats/v1/report.json"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")

PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
document.body.dataset.answer = JSON.stringify((() => { %s })());
</script>"""


def ask(page, script):
    """What `script` returns, once the page has loaded without an error."""
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text() + PROBE % script)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--enable-logging=stderr",
    ]
    command = [CHROMIUM, *flags, f"--user-data-dir={page.parent}/profile", "--dump-dom", probed.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ":CONSOLE" not in done.stderr, done.stderr
    return json.loads(html.unescape(re.search('data-answer="([^"]*)"', done.stdout)[1]))


def test_failures_can_be_found_and_stay_text(sweep):
    sweep.text = ODD_TEXT
    sweep(
        "error:2 segv:3 wrong:4 refuse:5",
        "--backend",
        "cpu,unruly",
        "--label",
        f"a={ODD_TEXT}",
        "--html",
        "r.html",
        status=1,
    )
    seen = ask(
        sweep.folder / "r.html",
        """const before = texts("#cases summary .badge"), reasons = texts("#cases .reason");
        const search = all("#failures input")[0];
        search.value = "sigsegv SHAPE=3";
        search.dispatchEvent(new Event("input"));
        const repros = texts("#cases .repro pre");
        all(".matrix button")[0].click();
        return {before, reasons, repros, narrowed: texts("#found"), title: document.title,
                matrix: texts(".matrix button"), foreign: all("img, [src], [href]:not([href^='#'])").length};""",
    )
    assert seen["title"] == "opsweep: 3 of 23 results failed" and seen["matrix"] == ["12", "3 of 11"]
    assert seen["before"] == ["crash", "fail", "fail"] and seen["narrowed"] == ["0 found"]
    assert len(seen["repros"]) == 1 and "run reshape/dtype=f32/shape=3 --backend unruly" in seen["repros"][0]
    assert ODD_TEXT.split("\n")[0] in seen["reasons"][1] and seen["foreign"] == 0


def test_a_rejection_does_not_turn_a_cell_green(sweep, opsweep):
    cases = [f"reshape/dtype={dtype}/shape=0/expect=rejected" for dtype in ("f16", "f32", "s32")]
    cases += ["reshape/dtype=f16/shape=1", "reshape/dtype=f32/shape=1"]
    opsweep("run", *cases, "--plugin", sweep.plugin, "--html", "r.html")
    assert ask(sweep.folder / "r.html", 'return texts(".matrix td");') == ["1"]


def test_timings_peers_and_trends(opsweep):
    for day, factor in [(3, 1.5), (1, 1), (2, 1.2)]:
        night = json.loads(SAMPLE.read_text())
        night["context"]["date"] = f"2026-01-0{day}T00:00:00Z"
        for timing in filter(None, (one.get("timing") for one in night["results"])):
            timing["median_ns"] *= factor
        (opsweep.folder / f"{day}.json").write_text(json.dumps(night))
    opsweep("report", "3.json", "1.json", "2.json", "--html", "r.html")
    seen = ask(
        opsweep.folder / "r.html",
        """return {sections: texts("h2"), limits: all("#bandwidth .limit").length, header: texts("header p")[0],
                   marks: texts("#peers .badge"), changes: texts("#trends .figure .faint"),
                   broken: all("path").filter((path) => /NaN|Infinity/.test(path.getAttribute("d"))).length};""",
    )
    assert seen["sections"] == ["Matrix", "Failures", "Bandwidth", "Peers", "Accuracy", "Trends", "Context"]
    assert seen["limits"] == 1 and seen["broken"] == 0 and seen["header"].startswith("2026-01-03")
    assert set(seen["marks"]) == {"relaxed"} and set(seen["changes"]) == {"+50%"}
    assert "only --html takes several runs" in opsweep.error("report", "1.json", "2.json", "--junit", "r.xml")


def test_failures_are_shown_by_cause(sweep):
    sweep("wrong:7 wrong:3 wrong:11 segv:4 refuse:5", "--html", "r.html", status=1)
    seen = ask(
        sweep.folder / "r.html",
        """return {headlines: texts("#causes .headline"), smallest: texts("#causes summary .id"),
                   folded: texts("#matrix details:not([open]) > summary")};""",
    )
    assert seen["headlines"] == ["3 cases of reshape on unruly", "1 case of reshape on unruly"]
    assert seen["smallest"] == ["reshape/dtype=f32/shape=3", "reshape/dtype=f32/shape=4"]
    assert seen["folded"] == ["1 unsupported"]


def test_a_model_has_its_name_layers_and_roofline(opsweep):
    cases = [f"matmul/dtype=f32/shape={rows}x64/columns=64" for rows in (1, 512)]
    report = opsweep.report("bench", *cases, "--backend", "cpu", "--samples", 3)
    report["context"]["model"] = {
        "name": ODD_TEXT[:40],
        "file": "m.gguf",
        "runtime": "ggml",
        "covered": 0.98,
        "left_out": 2,
    }
    for one in report["results"]:
        one["timing"]["median_ns"] = 1000 * one["params"]["shape"][0]
    (opsweep.folder / "model.json").write_text(json.dumps(report))
    opsweep("report", "model.json", "--html", "r.html")
    seen = ask(
        opsweep.folder / "r.html",
        """return {title: texts("h1")[0], tile: texts("header .tile")[0], sections: texts("h2").slice(0, 2),
                   rows: texts("#layers tbody tr"), foreign: all("img").length};""",
    )
    assert seen["title"].startswith(ODD_TEXT[:40]) and seen["foreign"] == 0 and seen["tile"].startswith("98%")
    assert seen["sections"] == ["Layers", "Roofline"]
    layers = [row for row in seen["rows"] if "shape=" in row]
    assert "shape=512x64" in layers[0] and "shape=1x64" in layers[1] and all("~" in row for row in layers)


def test_a_comparison_is_a_page(sweep):
    sweep.text = ODD_TEXT
    sweep("wrong:3", "--json", "old.json", status=1)
    sweep("error:2", "--json", "new.json", status=1)
    sweep.opsweep("compare", "old.json", "new.json", "--html", "c.html", status=1)
    seen = ask(
        sweep.folder / "c.html",
        """return {title: texts("h1")[0], sections: texts("h2"), ids: texts("td.id"), reason: texts("td.text")[0],
                   foreign: all("img").length};""",
    )
    assert seen["title"] == "Regression: new failures (1)" and seen["sections"] == ["New failures", "Fixed"]
    assert seen["ids"] == ["reshape/dtype=f32/shape=2", "reshape/dtype=f32/shape=3"]
    assert ODD_TEXT.split("\n")[0] in seen["reason"] and seen["foreign"] == 0
