"""Kernel files on NumPy arrays. They need nothing but what the wheel brings."""

import json

import pytest

SQUARE = "activation/dtype=f32/shape=5x67/fn=square"
SOFTMAX = """
    @opsweep.kernel("softmax")
    def softmax(input, axis):
        x = input.astype(np.float64)
        e = np.exp(x - x.max(axis, keepdims=True))
        return (e / e.sum(axis, keepdims=True)).astype(input.dtype)
"""


def square_kernel(body, arguments="input, fn"):
    lines = "".join(f"\n    {line}" for line in body.split("; "))
    return (
        f'import ctypes, os, threading, time\nseen = []\n@opsweep.kernel("activation")\ndef square({arguments}):{lines}'
    )


def test_a_sound_kernel_passes_precommit_in_every_float_type_and_view(folder):
    folder.write(SOFTMAX)
    results = folder.results("run")
    passed = [result for result in results if result["status"] == "pass" and "expect" not in result["params"]]
    assert {result["op"] for result in results} == {"softmax"}
    assert {result["backend"] for result in results} == {"mine"}
    assert {result["params"]["dtype"] for result in passed} == {"f32", "f16", "bf16"}
    assert {result["params"]["view"] for result in passed} == {"dense", "padded", "transposed"}
    assert {(result["params"]["beta"], result["params"]["flatten"]) for result in passed} == {(1, False)}
    reasons = {result.get("reason") for result in results}
    assert "the case sets beta, which softmax does not name" in reasons
    assert "the case is quantized, and softmax does not name qinfo" in reasons


@pytest.mark.parametrize(
    ("body", "case", "status", "reason"),
    [
        ("return ctypes.string_at(0)", SQUARE, "crash", "SIGSEGV"),
        ("os._exit(3)", SQUARE, "crash", "exited with status 3"),
        ("time.sleep(100)", SQUARE + " --timeout 0.3", "timeout", "did not finish"),
        ("raise ValueError('no good')", SQUARE, "fail", "ValueError: no good\n    at "),
        ("raise SystemExit(0)", SQUARE, "fail", "SystemExit"),
        ("seen.append(input * input); return seen[0]", SQUARE, "fail", "gave the output of the call before"),
        ("input *= input; return input", SQUARE, "fail", 'changed its input "input"'),
        (
            "x = np.lib.stride_tricks.as_strided(input, strides=(268, 4)); return x * x",
            SQUARE + "/view=padded",
            "fail",
            "elements are wrong",
        ),
        (
            "np.lib.stride_tricks.as_strided(input, (6, 67)).sum(); return input * input",
            SQUARE,
            "crash",
            "past the end of the input",
        ),
        ("ctypes.CDLL('libm.so.6').fesetround(0xC00); return input * input", SQUARE, "fail", "left the rounding mode"),
        ("y = np.empty_like(input); y += input * input; return y", SQUARE, "fail", "elements are wrong"),
        ("return (input * input).T", SQUARE, "fail", "the result has the shape 67x5, but must have 5x67"),
        ("return np.square(input, dtype=float)", SQUARE, "fail", "the result is float64, but must be float32"),
        ("return (input * input).tolist()", SQUARE, "fail", "the result is a builtins.list, but must be a NumPy array"),
        ("input * input", SQUARE, "fail", "the function returned nothing"),
    ],
)
def test_a_misbehaving_kernel_is_caught(folder, body, case, status, reason):
    folder.write(square_kernel(body))
    (result,) = folder.results(f"run {case}", status=1)
    assert result["status"] == status
    assert reason in result["reason"]


def test_a_crash_costs_one_case(folder):
    folder.write(square_kernel("return ctypes.string_at(0) if input.size == 3 else input * input"))
    results = folder.results("run activation --dtype f32 --shape 1..5 --fn square --jobs 1", status=1)
    assert [result["status"] for result in results] == ["pass", "pass", "crash", "pass", "pass"]


def test_a_file_that_starts_threads_is_loaded_anew_for_each_runner(folder):
    folder.write("""
        import concurrent.futures
        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()

        @opsweep.kernel("activation")
        def square(input, fn):
            return pool.submit(np.square, input).result(timeout=20)
    """)
    assert folder.results(f"run {SQUARE}")[0]["status"] == "pass"


def test_out_is_filled_in_place_and_guarded(folder):
    folder.write(square_kernel("np.square(input, out=out)", "input, fn, out"))
    assert folder.results(f"run {SQUARE}/view=transposed")[0]["status"] == "pass"
    folder.write(square_kernel("np.square(input[:-1], out=out[:-1])", "input, fn, out"))
    assert "left 67 of 335 elements unwritten" in folder.results(f"run {SQUARE}", status=1)[0]["reason"]


def test_timed_calls_are_judged(folder):
    folder.write(square_kernel("seen.append(1); return input * input if len(seen) < 9 else input"))
    assert "timed call" in folder.results(f"bench {SQUARE}", status=1)[0]["reason"]
    folder.write(square_kernel("return input * input"))
    results = folder.results(f"bench {SQUARE} --backend mine,cpu --baseline mine --samples 7")
    assert [0 < result["timing"]["samples"] <= 7 for result in results] == [True, True]


def test_shrink_finds_the_smallest_tail(folder):
    folder.write(square_kernel("y = input * input; y[..., 16:] = 0; return y"))
    shrunk = folder.opsweep(f"shrink {SQUARE} --plugin mine.py").stdout
    assert shrunk == "activation/dtype=f32/shape=17/fn=square\n"


def test_codes_optional_inputs_and_indices_come_as_documented(folder):
    folder.write("""
        @opsweep.kernel("dequantize")
        def dequantize(input, qinfo):
            return (input.astype(np.float32) - qinfo.offset) * np.float32(qinfo.scale)

        @opsweep.kernel("rms_norm", dtypes=[np.float32])
        def rms_norm(input, epsilon, weights=1):
            return input / np.sqrt(np.mean(input * input, -1, keepdims=True) + np.float32(epsilon)) * weights

        @opsweep.kernel("reduce", arithmetic="ties=any")
        def argmax(input, fn, axes):
            return input.argmax(axes[0])
    """)
    results = folder.results(
        "run dequantize/dtype=int8/shape=9/qinfo=0.1:3 rms_norm/dtype=f32/shape=2x9 rms_norm/dtype=f16/shape=2x9"
        " rms_norm/dtype=f32/shape=2x9/weighted=true reduce/dtype=f32/shape=3x9/fn=argmax/axes=1"
    )
    assert [result["status"] for result in results] == ["pass", "pass", "unsupported", "pass", "pass"]
    assert results[1]["arithmetic"] == "ties=any"


def test_each_kernel_of_an_operator_is_a_variant(folder):
    folder.write(SOFTMAX + SOFTMAX.replace("def softmax", "def wrong").replace("(e /", "(2 * e /"))
    case = "run softmax/dtype=f32/shape=3x5"
    assert "--variant all runs each" in folder.opsweep(case + " --plugin mine.py").stderr
    results = folder.results(case + " --variant all", status=1)
    assert [(result["variant"], result["status"]) for result in results] == [("softmax", "pass"), ("wrong", "fail")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed", "has no module not_installed; install it"),
        ("def broken(:", "mine.py:2: SyntaxError"),
        ("1 / 0", "mine.py:2: ZeroDivisionError"),
        ("x = 1", "it has no kernel"),
        (SOFTMAX.replace("(input, axis)", "(input, axes)"), 'no input or parameter "axes" (it has: input, axis,'),
        (SOFTMAX.replace("(input, axis)", "(axis)"), 'the function does not take "input"'),
        (SOFTMAX.replace("(input, axis)", "(*arrays)"), "arguments are passed by name"),
        (SOFTMAX.replace('"softmax"', '"sofmax"'), 'did you mean "softmax"'),
        (SOFTMAX.replace('("softmax")', ""), "opsweep.kernel needs an operator"),
        (SOFTMAX.replace('"softmax"', '"softmax", dtypes=["f33"]'), 'no type "f33"'),
        (SOFTMAX.replace('"softmax"', '"softmax", arithmetic="operands=f9"'), "arithmetic:"),
        (SOFTMAX.replace('"softmax"', '"softmax", device="cuda"'), 'device="cuda" needs arrays="torch"'),
    ],
)
def test_a_mistake_in_the_file_gets_one_line(folder, source, message):
    folder.write(source)
    assert message in folder.error()


def test_a_missing_file_or_interpreter_is_named(folder, monkeypatch):
    assert "cannot read" in folder.error()
    monkeypatch.setenv("OPSWEEP_PYTHON", "no-such-python")
    assert "cannot start no-such-python" in folder.error()


def test_a_file_as_windows_saves_it_loads(folder):
    folder.write(SOFTMAX)
    file = folder.path / "mine.py"
    file.write_bytes(b"\xef\xbb\xbf# caf\xc3\xa9\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    file.rename(folder.path / "MINE.PY")
    assert "1 passed, 0 failed" in folder.opsweep("run softmax/dtype=f32/shape=3x5 --plugin MINE.PY").stdout


def test_a_resumed_sweep_notices_a_changed_helper(folder):
    folder.write("factor = 1", "helper.py")
    folder.write(square_kernel("return input * input * helper.factor"), imports="import opsweep, helper\n")
    folder.opsweep(f"run {SQUARE} --plugin mine.py --json r.json")
    before = json.loads((folder.path / "r.json").read_text())["context"]["build"]
    folder.write("factor = 1.0", "helper.py")
    folder.opsweep(f"run {SQUARE} --plugin mine.py --json s.json")
    assert json.loads((folder.path / "s.json").read_text())["context"]["build"] != before


GIVEN_BOUND = """
    @opsweep.operator(a="Rows x 2*half", b="2*half")
    def scaled(a, b, gain=2.0):
        return a * b * gain, 2e-7 * np.abs(a * b * gain)

    @opsweep.kernel(scaled, dtypes=["f32"])
    def kernel(a, b, gain):
        return a * b * np.float32(gain if a.shape[1] < 40 else 1)
"""


def test_an_operator_with_a_given_bound_has_keys_ids_and_shrinking(folder):
    folder.write(GIVEN_BOUND)
    results = folder.results("run scaled --dtype f32 --rows 3 --half 19,20 --gain 0.5", status=1)
    assert [(result["id"], result["status"], result["bound"]) for result in results] == [
        ("scaled/dtype=f32/rows=3/half=19/gain=0.5", "pass", "given"),
        ("scaled/dtype=f32/rows=3/half=20/gain=0.5", "fail", "given"),
    ]
    shrunk = folder.opsweep("shrink scaled/dtype=f32/rows=9/half=300 --plugin mine.py").stdout
    assert shrunk == "scaled/dtype=f32/rows=1/half=20\n"


def test_failures_of_an_operator_are_dumped_and_checked_again(folder):
    folder.write(GIVEN_BOUND)
    folder.opsweep("run scaled/dtype=f32/rows=2/half=30 --plugin mine.py --dump-failures wrong", status=1)
    assert "120 of 120 elements are wrong" in folder.opsweep("check wrong --plugin mine.py", status=1).stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Rows x", "seed x", "--seed is a flag of opsweep's own"),
        ("Rows x", "fill x", 'the name "fill" is taken'),
        ("Rows x", "rows,", "is no size"),
        (', b="2*half"', "", "b needs dimensions"),
        ("scaled", "softmax", 'there is an operator "softmax" already'),
        (", 2e-7 * np.abs(a * b * gain)", "", "must return (value, bound), or be written in PyTorch"),
        ("return a * b * gain,", "return a @ a,", "its reference raised ValueError"),
    ],
)
def test_a_mistake_in_an_operator_gets_one_line(folder, old, new, message):
    folder.write(GIVEN_BOUND.replace(old, new))
    assert message in folder.error("run --plugin mine.py --dtype f32 --half 50")
