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
        """const before = texts("summary .badge"), reasons = texts(".reason");
        const search = all("#failures input")[0];
        search.value = "sigsegv SHAPE=3";
        search.dispatchEvent(new Event("input"));
        const repros = texts(".repro pre");
        all(".matrix button")[0].click();
        return {before, reasons, repros, narrowed: texts("#found"), title: document.title,
                matrix: texts(".matrix button"), foreign: all("img, [src], [href]:not([href^='#'])").length};""",
    )
    assert seen["title"] == "opsweep: 3 of 24 results failed" and seen["matrix"] == ["12", "✕ 3"]
    assert seen["before"] == ["crash", "fail", "fail"] and seen["narrowed"] == ["0 found"]
    assert len(seen["repros"]) == 1 and "run reshape/dtype=f32/shape=3 --backend unruly" in seen["repros"][0]
    assert ODD_TEXT.split("\n")[0] in seen["reasons"][1] and seen["foreign"] == 0


def test_a_rejection_does_not_turn_a_cell_green(sweep, opsweep):
    cases = [f"reshape/dtype={dtype}/shape=0/expect=rejected" for dtype in ("f16", "f32", "s32")]
    cases += ["reshape/dtype=f16/shape=1", "reshape/dtype=f32/shape=1"]
    opsweep("run", *cases, "--plugin", sweep.plugin, "--html", "r.html")
    assert ask(sweep.folder / "r.html", 'return texts(".matrix td");') == ["–", "1", ""]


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
