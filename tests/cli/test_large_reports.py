"""Reports that are too large to be held in memory, or for one JUnit file."""

import random
import subprocess
import xml.etree.ElementTree as ET

import pytest
from conftest import PROGRAM

pytest_plugins = ["unruly"]

COUNT = 290_000


@pytest.fixture
def large(sweep):
    """Writes large.json, in no order, in which every 100,000th case fails."""
    report = sweep.report("wrong:2", status=1)
    passed, failed = (next(one for one in report["results"] if one["status"] == status) for status in ("pass", "fail"))
    sizes = random.Random(1).sample(range(1, COUNT + 1), COUNT)
    report["results"] = [
        {**(passed if size % 100_000 else failed), "id": f"reshape/dtype=f32/shape={size}"} for size in sizes
    ]
    report["summary"] |= {"pass": COUNT - 2, "fail": 2}
    sweep.save("large.json", report)
    return sweep


def peak_megabytes(folder, *arguments):
    # A child of this process would start with this one's peak.
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    done = subprocess.run(["/usr/bin/python3", "-c", measure, PROGRAM, *arguments], cwd=folder, capture_output=True)
    assert not done.stderr
    return int(done.stdout.split()[-1]) / 1024


def test_no_result_is_lost_or_held(large):
    assert peak_megabytes(large.folder, "report", "large.json", "--json", "r.json", "--junit", "r.xml") < 150
    ids = [one["id"] for one in large.load("r.json")["results"]]
    assert ids == sorted(f"reshape/dtype=f32/shape={size}" for size in range(1, COUNT + 1))

    parts = [ET.parse(large.folder / name).getroot() for name in ("r.xml", "r.part2.xml")]
    assert sorted(test.get("name") for part in parts for test in part.iter("testcase")) == ids
    assert [part.get("failures") for part in parts] == ["2", "0"]
    assert all(file.stat().st_size < 30e6 for file in large.folder.glob("*.xml"))
    large("", "--junit", "r.xml")
    assert not (large.folder / "r.part2.xml").exists()

    assert peak_megabytes(large.folder, "compare", "large.json", "r.json", "--json", "c.json") < 150
    assert large.load("c.json")["still_failing"] == 2 and not large.load("c.json")["regression"]
