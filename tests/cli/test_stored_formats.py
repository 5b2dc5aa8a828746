"""Files that the first release wrote or read must always open. Never change the samples in tests/formats/v1."""

import json

import jsonschema
import numpy as np
import pytest
from conftest import ROOT
from unruly import not_passed

pytest_plugins = ["unruly", "mock_driver"]

SAMPLES = ROOT / "tests/formats/v1"


def test_a_version_1_dataset_gives_the_same_ids(opsweep):
    selection = ("--dataset", SAMPLES / "dataset.json", "--mode", "nightly")
    ids = (SAMPLES / "dataset-ids.txt").read_text().split()
    assert opsweep.ids(*selection) == opsweep.ids(*ids) == ids
    assert opsweep.report("run", *selection, "--backend", "cpu")["summary"]["pass"] == len(ids)
    assert opsweep.ids(*selection, "--shard", "1/2") == [ids[i] for i in (0, 1, 4, 5, 6, 7, 8)]


def test_a_version_1_vector_folder_opens_and_its_inputs_are_made_again(opsweep):
    cases = json.loads((SAMPLES / "vectors/cases.json").read_text())["cases"]
    assert opsweep.report("check", SAMPLES / "vectors")["summary"]["pass"] == len(cases) == 2
    opsweep("export", *(case["id"] for case in cases), "--dir", "again")
    for path in (case["inputs"]["input"] for case in cases):
        np.testing.assert_array_equal(np.load(opsweep.folder / "again" / path), np.load(SAMPLES / "vectors" / path))


def test_a_version_1_tuning_file_steers_the_choice(opsweep, mock):
    ids = [f"reshape/dtype=f32/shape={shape}" for shape in ("8x10", "8x10/out_shape=10x8", "8x9")]
    report = opsweep.report("run", *ids, "--backend", "cl", "--tuning", SAMPLES / "tuning.txt")
    assert [one["variant"] for one in report["results"]] == ["one_packet", "four_packets", "four_packets"]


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


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("report", "report cases.json"),
        ("known", "run reshape --known cases.json"),
        ("dataset", "run --dataset cases.json"),
        ("vectors", "check ."),
        ("tuning", "run reshape --tuning cases.json"),
    ],
)
def test_a_newer_version_is_refused_by_name(opsweep, name, command):
    newer = json.dumps({"results": [{"status": "something new"}], "schema": f"opsweep-{name}/2"})
    (opsweep.folder / "cases.json").write_text("opsweep-tuning/2\nnew\n" if name == "tuning" else newer)
    error = opsweep.error(*command.split())
    assert f'the format is "opsweep-{name}/2"' in error and "a newer opsweep is needed" in error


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
