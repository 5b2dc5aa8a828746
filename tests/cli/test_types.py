"""The types that NumPy lacks, from files as users save them, against gguf and ml_dtypes."""

import subprocess

import numpy as np
import pytest
from conftest import ROOT

BLOCK_FORMATS = ["q8_0", "q4_0", "q5_0", "mxfp4", "q4_k", "q5_k", "q6_k"]
SMALL_FLOATS = ["bf16", "f8_e4m3", "f8_e5m2"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    subprocess.run([ROOT / "scripts/import-vectors", "--help"], check=True)
    subprocess.run([ROOT / "build/import-tools/bin/python", ROOT / "tests/cli/foreign_types.py", folder], check=True)
    return folder


def input_flags(opsweep, inputs):
    for name, tensor in inputs.items():
        if isinstance(tensor, np.ndarray):
            np.save(opsweep.folder / f"{name}.npy", tensor)
        yield f"--input={name}={f'{name}.npy' if isinstance(tensor, np.ndarray) else tensor}"


def evaluate(opsweep, *arguments, **inputs):
    """The reference's output. The kernels are judged against it."""
    opsweep("eval", *arguments, *input_flags(opsweep, inputs), "--backend", "reference,cpu,cl", "--output", "y.npy")
    return np.load(opsweep.folder / "y.npy")


def refusal(opsweep, *arguments, **inputs):
    return opsweep.error("eval", *arguments, *input_flags(opsweep, inputs), "--output", "y.npy")


@pytest.mark.parametrize("dtype", BLOCK_FORMATS)
def test_a_block_holds_what_gguf_says(opsweep, saved, dtype):
    rows = evaluate(opsweep, "gather", "--dtype", dtype, input=saved / f"{dtype}.npy", indices=np.arange(512))
    np.testing.assert_array_equal(rows, np.load(saved / f"{dtype}_values.npy"))


@pytest.mark.parametrize("dtype", BLOCK_FORMATS)
def test_matmul_takes_ggufs_rows(opsweep, saved, dtype):
    x = np.random.default_rng(1).uniform(-1, 1, (3, 512)).astype(np.float32)
    flags = ("--weights-dtype", dtype, "--transpose-weights", "true")
    y = evaluate(opsweep, "matmul", *flags, input=x, weights=saved / f"{dtype}.npy")
    weights = np.load(saved / f"{dtype}_values.npy").astype(np.float64).T
    assert (abs(y - x @ weights) <= 2e-7 * (abs(x) @ abs(weights))).all()


@pytest.mark.parametrize("file", ["{}.npy", "{}_bits.npy"])
@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_every_code_is_what_ml_dtypes_says(opsweep, saved, dtype, file):
    values = evaluate(opsweep, "cast", "--dtype", dtype, "--out-dtype", "f32", input=saved / file.format(dtype))
    np.testing.assert_array_equal(values, np.load(saved / f"{dtype}_values.npy"))


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_rounding_is_ml_dtypes(opsweep, saved, dtype):
    flags = ("--saturate", "false") if dtype != "bf16" else ()
    bits = evaluate(opsweep, "cast", "--out-dtype", dtype, *flags, input=saved / f"{dtype}_wide.npy")
    np.testing.assert_array_equal(np.load(saved / f"{dtype}_values.npy")[bits], np.load(saved / f"{dtype}_rounded.npy"))


@pytest.mark.parametrize("dtype", ["bf16", "f8_e5m2"])
def test_a_file_that_names_its_type_needs_no_flag(opsweep, saved, dtype):
    values = evaluate(opsweep, "cast", "--out-dtype", "f32", input=saved / f"{dtype}.npy")
    np.testing.assert_array_equal(values, np.load(saved / f"{dtype}_values.npy"))


@pytest.mark.parametrize("shape", [(5, 32), (5, 2, 16)])
def test_uint4_has_the_even_element_in_the_low_half(opsweep, shape):
    random = np.random.default_rng(2)
    codes, offsets = random.integers(0, 16, (5, 64)), random.integers(0, 16, (5, 2))
    x, scales = (random.integers(1, 9, size).astype(np.float32) for size in ((3, 48), (5, 2)))
    packed = (codes[:, ::2] + 16 * codes[:, 1::2]).astype(np.uint8).reshape(shape)
    flags = ("--weights-dtype", "uint4", "--transpose-weights", "true")
    y = evaluate(opsweep, "matmul", *flags, input=x, weights=packed, weight_scales=scales, weight_offsets=offsets)
    np.testing.assert_array_equal(y, x @ ((codes - offsets.repeat(32, 1)) * scales.repeat(32, 1))[:, :48].T)


def test_a_file_that_does_not_fit_its_type_is_named(opsweep, saved):
    assert "--dtype f8_e4m3" in refusal(opsweep, "cast", "--out-dtype", "f32", input=saved / "f8_e4m3.npy")
    product = ("matmul", "--weights-dtype", "q4_0", "--transpose-weights", "true")
    x = np.ones((1, 64), np.float32)
    assert "whole blocks of 18 bytes" in refusal(opsweep, *product, input=x, weights=np.zeros((2, 34), np.uint8))
    assert "2x64" in refusal(opsweep, *product, input=x, weights=np.zeros((2, 18), np.uint8))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("matmul/dtype=f32/shape=1x48/weights_dtype=q4_0/transpose_weights=true", "blocks of 32"),
        ("matmul/dtype=f32/shape=1x64/weights_dtype=q4_0", "need transpose_weights"),
        ("attention/dtype=f32/shape=1x6x1x8/kv_heads=4", "4 heads, which does not divide the input's 6"),
        ("rope/dtype=f32/shape=1x1x1x8/rotary_dim=3", "must be even"),
    ],
)
def test_a_case_that_cannot_be_names_its_cause(opsweep, case, cause):
    assert cause in opsweep.error("run", case)
