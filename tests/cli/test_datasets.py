"""Dataset and tuning files as people write them, bad ones, and the limits."""

import json
import resource
import subprocess

import pytest
from conftest import PROGRAM

CLEAN = """{"schema": "opsweep-dataset/1", "lists": {"rows": ["2x3", "4x5..6"]}, "groups": [
  {"op": ["softmax", "log_softmax"], "modes": ["precommit", "benchmark"], "zip": [["qinfo", "beta"]],
   "sweep": {"dtype": "qasymm8_signed", "shape": ["@rows", "7"], "qinfo": ["0.5:-10", "1/64:3"], "beta": [1, 2.5],
             "axis": 0, "flatten": true}}]}"""
TYPED = """// Saved on Windows.
{"Schema": " OpSweep-Dataset/1", "LISTS": {"@Rows": [[2, 3.0], "4 X 5 .. 6"]}, /* One group. */ "Groups":
  {"Op": "SoftMax, Log-Softmax", "Modes": "Precommit, BENCHMARK", "Zip": "QInfo , Beta",
   "Sweep": {"DType": "INT8", "Shape": "@ROWS, 7", "qinfo": [{"Scale": "0.5", "offset": -10}, [0.015625, "3"]],
             "beta": " 1.0 ,25e-1", "axis": "0", "flatten": "True"}}}"""


def dataset(*groups, **more):
    return json.dumps({"schema": "opsweep-dataset/1", "groups": groups, **more}, separators=(",", ":"))


def softmax(**sweep):
    return {"op": "softmax", "sweep": {"dtype": "f32", "shape": "4", **sweep}}


def test_a_dataset_as_typed(opsweep):
    (opsweep.folder / "clean.json").write_text(CLEAN)
    (opsweep.folder / "typed.json").write_text(TYPED, encoding="utf-8-sig", newline="\r\n")
    clean = opsweep.ids("--dataset", "clean.json")
    assert len(clean) == 16 and opsweep.ids("--dataset", "typed.json") == clean
    assert "softmax/dtype=qasymm8_signed/shape=4x6/qinfo=0.015625:3/axis=0/beta=2.5/flatten=true" in clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "unexpected end of input"),
        (CLEAN.replace("2.5]", "2.5,]"), "line 3"),
        (CLEAN.replace("true}", "true,}"), "no comma after the last item"),
        (CLEAN.replace('"axis": 0', '"axis": 0, "axis": 1'), 'groups[0].sweep: the key "axis" is repeated'),
        (CLEAN.replace('"axis": 0', '"axis": 0, "Axis": 1'), 'groups[0].sweep: the key "axis" is repeated'),
        (dataset(softmax(), lists={"a": 1, "@A": 2}), 'lists: the key "a" is repeated'),
        ("[]", "expected an object, not array"),
        ('{"groups": []}', 'the key "schema" is missing'),
        (dataset(group=[]), 'did you mean "groups"?'),
        (dataset(softmax(), softmax(bta=2)), 'groups[1].sweep: softmax has no parameter "bta" (it has: '),
        (dataset({**softmax(), "op": "softmx"}), 'did you mean "softmax"?'),
        (dataset({**softmax(), "modes": "nightyl"}), 'did you mean "nightly"?'),
        (dataset({**softmax(), "modes": "nightly"}), "has no group for this selection in the mode precommit"),
        (dataset({**softmax(), "expect": "reject"}), 'did you mean "rejected"?'),
        (dataset({**softmax(beta=[1, 2]), "zip": [["beta", "shape"]]}), "beta has 2 values and shape has 1"),
        (dataset({**softmax(), "zip": [["beta", "shape"]]}), '"beta" is not in the sweep'),
        (dataset({"op": "softmax", "sweep": {"dtype": "f32"}}), "groups[0].sweep: softmax needs a shape"),
        (dataset(softmax(dtype=["f32", "int8"])), "softmax on qasymm8_signed needs a qinfo"),
        (dataset(softmax(shape=[8, 1000])), 'groups[0].sweep.shape: [8,1000] is ambiguous: write "8x1000"'),
        (dataset(softmax(shape="@smal_shapes")), 'did you mean "small_shapes"?'),
        (dataset(softmax(shape="@a"), lists={"a": "@b", "b": "@a"}), "in a circle"),
        (dataset(softmax(beta=[])), "groups[0].sweep.beta: the list is empty"),
        (dataset(softmax(beta=[1, None])), "groups[0].sweep.beta[1]: expected one value, not null"),
        (dataset(softmax(axis=2**64)), "is not a 64-bit integer"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_dataset_gets_one_message(opsweep, text, message):
    (opsweep.folder / "my.json").write_text(text)
    error = opsweep.error("run", "--dataset", "my.json")
    assert error.startswith("opsweep: my.json") and message in error


def test_a_file_that_is_no_dataset(opsweep):
    (opsweep.folder / "my.json").write_text(CLEAN, encoding="utf-16")
    assert "save it as UTF-8" in opsweep.error("run", "--dataset", "my.json")
    assert "cannot read other.json: No such file" in opsweep.error("run", "--dataset", "other.json")
    assert "cannot read .: Is a directory" in opsweep.error("run", "--dataset", ".")


def capped(*arguments, mebibytes=400):
    """Runs with little memory. The cap on time counts CPU seconds, which a busy machine does not stretch."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [PROGRAM, *map(str, arguments)]
    return subprocess.Popen(command, preexec_fn=cap, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def lists_of_lists(width):
    return {f"l{level}": [f"@l{level - 1}" if level else 1] * width for level in range(7)}


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: dataset(softmax(shape=[[1] * 9])), "the limit is 8"),
        (lambda: dataset(softmax(shape="1..10000001")), "the limit is 10 million"),
        (lambda: dataset(softmax(axis=f"{-(2**63)}..{2**63 - 1}")), "the limit is 10 million"),
        (lambda: dataset(*[softmax(shape="1..4000000")] * 3), "groups[2]: this makes 12000000 cases"),
        (lambda: dataset(softmax(beta="@l6"), lists=lists_of_lists(100)), "the limit is 10 million"),
        (lambda: dataset(softmax()) + " " * (16 << 20), "larger than 16 MiB"),
        (lambda: "[" * (16 << 20), "nested more than 64 deep"),
        (lambda: dataset(lists={str(i): 1 for i in range(500_000)}), "lists: an object has more than 4096 keys"),
    ],
)
def test_beyond_a_limit_the_refusal_names_it(tmp_path, make, limit):
    (tmp_path / "my.json").write_text(make())
    process = capped("run", "--dataset", tmp_path / "my.json")
    assert limit in process.communicate()[0] and process.returncode == 2


@pytest.mark.parametrize("flag", ["--dataset", "--known", "--tuning"])
def test_an_endless_file_is_refused(flag):
    assert "larger than 16 MiB" in capped("run", "reshape", flag, "/dev/zero").communicate()[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: dataset(softmax(shape="4..10000003")),
        lambda: dataset(softmax(beta="@l6"), lists={**lists_of_lists(10), "l0": "1..1000", "l1": "@l0", "l2": "@l1"}),
        lambda: dataset(softmax(beta=list(range(1, 500_000)))).ljust(16 << 20),
    ],
)
def test_at_a_limit_cases_come_at_once(tmp_path, make):
    (tmp_path / "my.json").write_text(make())
    process = capped("list", "cases", "--dataset", tmp_path / "my.json")
    first = process.stdout.readline()
    process.kill()
    process.communicate()
    assert first == "softmax/dtype=f32/shape=4\n"


def test_rank_8_runs_and_a_case_too_large_is_unsupported():
    shapes = "2x1x2x1x2x1x2x3,1000000x1000000,300000000"
    process = capped("run", "reshape", "--dtype", "f32", "--shape", shapes, "--backend", "cpu", "--json", "-")
    text = process.communicate()[0]
    results = json.loads(text[text.index("{\n") :])["results"]
    assert [one["status"] for one in results] == ["unsupported", "pass", "unsupported"]
    assert "bytes, and the host has " in results[0]["reason"] and " bytes, and " in results[2]["reason"]


def test_a_size_that_would_wrap_is_refused(opsweep):
    for shape in ("4294967296x4294967296", f"{2**62}x4", f"{2**63 - 1}"):
        assert "the limit is 2^48 elements" in opsweep.error("run", f"reshape/dtype=f32/shape={shape}")


TUNED = ("run", "reshape/dtype=f32/shape=8x9", "--backend", "cl", "--tuning", "my.tuning")
CHOICE = "four_packets 32 reshape of f32 8x9"


def test_a_tuning_file_as_typed(opsweep):
    untuned = opsweep.report(*TUNED[:4])
    device = untuned["context"]["backends"][0]["device"]
    typed = f"# Ours.\n\nOPSWEEP-TUNING/1 \n Device\t{device.upper()}\n\n  Four_Packets\t32  Reshape of F32 8X9 # Fast."
    (opsweep.folder / "my.tuning").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert [report["results"][0]["variant"] for report in (untuned, opsweep.report(*TUNED))] == [
        "one_packet",
        "four_packets",
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([CHOICE], 'my.tuning:2: expected "device NAME"'),
        (["device a", CHOICE, "", CHOICE.upper()], "my.tuning:5: this problem is repeated"),
        (["device a", CHOICE.replace("32", "48", 1)], "my.tuning:3: expected a variant, a group size"),
        (["device a", CHOICE.replace("32", "32.0", 1)], "my.tuning:3: expected a variant, a group size"),
        (["device a", CHOICE.replace("reshape", "reshap")], 'my.tuning:3: there is no operator "reshap"'),
        (["device a", "a 0 softmax bta=2 of f32 8"], 'my.tuning:3: softmax has no parameter "bta"'),
        (["device a", "a 0 softmax"], "my.tuning:3: expected a problem"),
    ],
)
def test_a_bad_tuning_file_gets_one_message(opsweep, lines, message):
    (opsweep.folder / "my.tuning").write_text("\n".join(["opsweep-tuning/1", *lines]))
    assert message in opsweep.error("run", "reshape", "--tuning", "my.tuning")
