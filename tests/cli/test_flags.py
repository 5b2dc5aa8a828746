"""Flags and case ids as people type them, and bad ones."""

import subprocess

import pytest

ID = "softmax/dtype=qasymm8_signed/shape=8x1000/qinfo=0.5:-10/beta=2"
CASE = ("--dtype", "qasymm8_signed", "--shape", "8x1000", "--qinfo", "0.5:-10", "--beta", "2")


@pytest.mark.parametrize(
    "words",
    [
        ["softmax", *CASE],
        ["SoftMax", "--DType=INT8", "--Shape", "8 X 1000", "--qinfo", " 1/2 : -10 ", "--beta", "+2.0"],
        [*CASE, "--axis", "-1", "--flatten", "False", "--fill", "Uniform", "softmax"],
        ["softmax", *CASE[:6], "--beta", "2, 2e0, 4/2, 2..2", "--out_qinfo", "1/256:-128"],
        [ID],
        [" Softmax/Beta=2.0/QINFO=1/2:-10/shape=8X1000/dtype=int8/axis=-1\r"],
    ],
)
def test_spellings_of_one_case(opsweep, words):
    assert opsweep.ids(*words) == [ID]


def test_flags_make_a_product(opsweep):
    found = opsweep.ids("softmax", "--dtype", "half", "--shape", "2x3..4", "--shape", "5x5", "--axis", "-1,0")
    shapes = ("2x3", "2x4", "5x5")
    assert found == [f"softmax/dtype=f16/shape={shape}{axis}" for shape in shapes for axis in ("", "/axis=0")]


def test_what_does_not_apply_or_is_rejected_drops_out(opsweep):
    done = opsweep(
        "list", "cases", "softmax", "--dtype", "f32", "--shape", "4", "--qinfo", "1:0,2:0", "--axis", "-1..1"
    )
    assert done.stdout.split() == ["softmax/dtype=f32/shape=4", "softmax/dtype=f32/shape=4/axis=0"]
    assert "1 combinations are left out" in done.stderr


def test_where_filter_and_shards(opsweep):
    everything = opsweep.ids("softmax")
    assert opsweep.ids("softmax", "--where", " DType = Half, float32", "--where", "beta=1") == [
        one for one in everything if "dtype=f" in one and "beta" not in one
    ]
    assert opsweep.ids("softmax", "--filter", "x17(/|$)") == [one for one in everything if "x17/" in one + "/"]
    shards = [opsweep.ids("softmax", "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert all(shards) and sorted(sum(shards, [])) == sorted(everything)


def test_a_decimal_comma_locale_changes_nothing(opsweep):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", opsweep.folder / "de_DE"], check=True)
    german = {"LOCPATH": str(opsweep.folder), "LC_ALL": "de_DE"}
    assert subprocess.check_output(["locale", "decimal_point"], env=german) == b",\n"
    command = ("run", "softmax", *CASE[:6], "--beta", "0.25,1e-3", "--backend", "cpu", "--timeout", "1000.5")
    plain, local = (opsweep.report(*command, env=env)["results"] for env in ({"LC_ALL": "C"}, german))
    assert [{**one, "duration_ns": 0} for one in local] == [{**one, "duration_ns": 0} for one in plain]
    assert [one["params"]["beta"] for one in local] == [0.001, 0.25]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", 'did you mean "run"?'),
        ("run sofmax", 'did you mean "softmax"?'),
        ("run softmax --bta 2", 'did you mean "--beta"?'),
        ("run softmax --dtype qasym8", 'did you mean "qasymm8"?'),
        ("run softmax --fill spkie", 'did you mean "spike"?'),
        ("run softmax --mode nightyl", 'did you mean "nightly"?'),
        ("run softmax --backend refrence", 'did you mean "reference"?'),
        ("run softmax --where bta=2", 'did you mean "beta"?'),
        ("run softmax/dtype=f32/shap=4", 'did you mean "shape"?'),
        ("run reshape --beta 2", 'reshape has no parameter "beta"'),
        ("run softmax --shape 8,1000", "write 8x1000 for one shape, or give each 1-D shape apart"),
        ("run softmax --shape 8*1000", '--shape: "8*1000" is not a shape'),
        ("run softmax --shape 4x0", "softmax:"),
        ("run softmax --shape 4x9..3", "runs backwards"),
        ("run softmax --shape 1x1x1x1x1x1x1x1x1", "has rank 9; the limit is 8"),
        ("run softmax --shape 1..4000x1..4000", "the limit is 10 million"),
        ("run softmax --shape 1..9000 --beta 1..9000", "the limit is 10 million"),
        ("run softmax --shape 8x1000 --axis 2", "softmax: axis 2 is out of range for shape 8x1000 (use -2 to 1)"),
        ("run softmax --axis 1.5", "is not an integer"),
        ("run softmax --axis 99999999999999999999", "is not a 64-bit integer"),
        ("run softmax --beta 1,,2", "has an empty value"),
        ("run softmax --beta 1e39", "does not fit in a float32"),
        ("run softmax --beta 1/0", "divides by zero"),
        ("run softmax --beta 1\n2", r'"1\n2" is not a number'),
        ("run softmax --qinfo 0,5:-10", "is not a quantization (write SCALE:OFFSET"),
        ("run softmax --flatten yes", "is neither true nor false"),
        ("run softmax --fill-range 1", "fill_range takes 2 numbers"),
        ("run softmax --beta 2 --mode nightly", "use --where beta=2"),
        ("run softmax/dtype=f32/shape=4/shape=5", 'the key "shape" is repeated'),
        ("run softmax/dtype=int8/shape=4", "needs a qinfo"),
        ("run softmax --where beta", "--where takes KEY=V1,V2"),
        ("run softmax --where beta=12345", "no case is selected"),
        ("run softmax --filter (", "is not a regular expression"),
        ("run softmax --shard 0/3", "--shard: 0 is out of range (use 1 to 3)"),
        ("run softmax --seed -1", "--seed: -1 is out of range"),
        ("run softmax --seed 1 --seed 2", "--seed"),
        ("run softmax --jobs 0", "--jobs: 0 is out of range"),
        ("run softmax --timeout nan", "is not above 0"),
        ("run softmax --label x", "is not KEY=VALUE"),
        ("run softmax --json", "--json"),
    ],
)
def test_bad_flags_get_one_message(opsweep, words, message):
    assert message in opsweep.error(*words.split(" "))
