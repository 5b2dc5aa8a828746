"""One operator on a user's own tensors."""

import json

import numpy as np
import pytest

BACKENDS = ["cpu", "cl", "reference"]


def softmax(x, axis=-1):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def evaluate(opsweep, logits, *arguments):
    np.save(opsweep.folder / "my logits.npy", logits)
    opsweep("eval", "softmax", "--input", "my logits.npy", "--output", "y.npy", *arguments)
    result = np.load(opsweep.folder / "y.npy")
    assert (result.dtype, result.shape) == (logits.dtype, logits.shape)
    return result


@pytest.mark.parametrize("backend", BACKENDS)
def test_float_softmax_is_numpys(opsweep, backend):
    logits = np.random.default_rng(1).normal(0, 3, (4, 21, 33)).astype(np.float32)
    result = evaluate(opsweep, logits, "--axis", 1, "--beta", 2, "--backend", backend)
    np.testing.assert_allclose(result, softmax(2 * logits.astype(np.float64), 1), rtol=3e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_quantized_softmax_is_numpys(opsweep, backend):
    codes = np.random.default_rng(2).integers(-128, 128, (8, 50), np.int8)
    result = evaluate(opsweep, codes, "--qinfo", "0.125:-10", "--backend", backend)
    np.testing.assert_allclose(result, np.minimum(softmax(codes / 8) * 256 - 128, 127), atol=0.51)


def test_codes_need_their_quantization(opsweep):
    np.save(opsweep.folder / "x.npy", np.zeros(3, np.int8))
    assert "--qinfo" in opsweep.error("eval", "softmax", "--input", "x.npy", "--output", "y.npy")
    assert not (opsweep.folder / "y.npy").exists()


def test_every_operator_takes_named_inputs(opsweep):
    lines = opsweep("list", "variants", "--backend", "cpu").stdout.splitlines()
    one_each = {case.split("/")[0]: case for _, case in map(str.split, lines)}
    opsweep("export", *one_each.values(), "--dir", "v")
    for case in json.loads((opsweep.folder / "v/cases.json").read_text())["cases"]:
        inputs = [word for name, path in case["inputs"].items() for word in ("--input", f"{name}=v/{path}")]
        assert opsweep("eval", case["id"], *inputs, "--output", f"v/{case['output']}").stdout.startswith("pass")
    assert opsweep.report("check", "v")["summary"]["pass"] == len(one_each)
