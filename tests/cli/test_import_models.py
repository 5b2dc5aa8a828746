"""GGUF and ONNX models that the tests build, imported with their real runtimes."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from test_import_vectors import import_vectors

PRODUCTS = {"matmul", "binary", "gather", "attention"}
HAS_LLAMA = (
    "OPSWEEP_LLAMA" in os.environ
    or (ROOT / "build/peers/ggml").exists()
    or any(map(shutil.which, ("micromamba", "mamba", "conda")))
)


def skip_without_llama(model):
    if model.endswith(".gguf") and not HAS_LLAMA:
        pytest.skip("needs llama.cpp, which comes through micromamba, mamba or conda")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    import_vectors("--help")
    for script in ("tiny_gguf_models.py", "tiny_onnx_models.py"):
        subprocess.run([ROOT / "build/import-tools/bin/python", ROOT / "tests/cli" / script, folder], check=True)
    return folder


@pytest.fixture
def imported(models, tmp_path):
    def index_of(model, *flags):
        skip_without_llama(model)
        import_vectors(models / model, "--dir", tmp_path / "d", *flags)
        return json.loads((tmp_path / "d/cases.json").read_text())

    return index_of


@pytest.mark.parametrize(
    ("model", "flags", "operators"),
    [
        ("llama.gguf", [], PRODUCTS | {"rms_norm", "rope", "glu", "cast"}),
        ("scaled_rope.gguf", [], {"rope"}),
        ("experts.gguf", [], PRODUCTS | {"softmax"}),
        ("qwen3.gguf", [], PRODUCTS),
        ("gemma2.gguf", [], PRODUCTS | {"glu"}),
        ("gpt2.gguf", [], PRODUCTS | {"layer_norm", "activation"}),
        ("bert.gguf", [], PRODUCTS | {"layer_norm"}),
        ("decoder.onnx", ["--dim", "past=3"], PRODUCTS | {"rms_norm", "rope"}),
        ("encoder.onnx", ["--dim", "length=5"], PRODUCTS | {"layer_norm", "activation"}),
        ("dynamic.onnx", ["--dim", "length=5"], {"matmul", "attention", "quantize"}),
        ("vision.onnx", [], {"conv2d", "pool2d", "softmax"}),
        ("qdq.onnx", [], {"conv2d", "matmul", "quantize"}),
    ],
)
def test_each_node_agrees_with_its_runtime(opsweep, imported, model, flags, operators):
    cases = imported(model, *flags)["cases"]
    assert {case["op"] for case in cases} >= operators
    assert opsweep.report("check", "d")["summary"]["pass"] == len(cases)
    for arithmetic in ("default", "folder"):
        report = opsweep.report("run", "--vectors", "d", "--backend", "cpu", "--arithmetic", arithmetic)
        assert report["summary"]["pass"] == len(cases)


def test_a_wrong_output_fails_under_the_arithmetic_of_its_runtime(opsweep, imported, tmp_path):
    cases = imported("gemma2.gguf", "--blocks", "0")["cases"]
    loose = [case for case in cases if "arithmetic" in case]
    assert {case["op"] for case in loose} == {"matmul", "attention", "glu"}
    for case in loose:
        np.save(tmp_path / "d" / case["output"], 0.5 * np.load(tmp_path / "d" / case["output"]))
    results = opsweep.report("check", "d", status=1)["results"]
    assert {result["id"] for result in results if result["status"] == "fail"} == {case["id"] for case in loose}


def test_blocks_are_picked_and_weights_stored_once(imported):
    index = imported("llama.gguf", "--blocks", "1")
    assert (index["model"]["name"], index["model"]["blocks"]) == ("Tiny llama", [1])
    products = [case for case in index["cases"] if case["op"] == "matmul"]
    assert all("blk.1." in case["id"] or "token_embd" in case["id"] for case in products)
    assert (len(products), len({case["inputs"]["weights"] for case in products})) == (16, 8)


def test_what_is_left_out_has_a_reason_and_a_share_of_the_time(imported):
    model = imported("q4_1.gguf")["model"]
    assert {node["reason"] for node in model["left_out"]} == {"MUL_MAT: q4_1 weights", "GET_ROWS: q4_1 table"}
    assert model["covered"] + sum(node["time_share"] for node in model["left_out"]) == pytest.approx(1, abs=1e-3)


def test_a_bad_node_costs_only_itself(opsweep, imported):
    index = imported("awkward.onnx")
    assert [case["params"]["fn"] for case in index["cases"]] == ["tanh", "exp"]
    reasons = "\n".join(node["reason"] for node in index["model"]["left_out"])
    for cause in ("mine.Unknown: ONNX Runtime cannot run it", "Relu: its input", "epsilon", "Cos: no such operator"):
        assert cause in reasons
    opsweep("check", "d")


def test_the_arithmetic_of_a_folder_reaches_the_kernels(opsweep, imported):
    imported("llama.gguf", "--blocks", "0")
    results = opsweep.report("run", "--vectors", "d", "--backend", "cpu", "--arithmetic", "folder")["results"]
    assert {result["variant"] for result in results if "mul_mat" in result["id"]} == {"int8_dot"}
    assert "needs --vectors" in opsweep.error("run", "softmax", "--arithmetic", "folder")


def test_ggml_as_a_backend_passes_every_node_of_a_model(opsweep, imported):
    if not (ROOT / "build/release/lib/opsweep/plugins/ggml.so").exists():
        pytest.skip("needs the plugin, which is built after scripts/install-peers")
    cases = imported("llama.gguf", "--blocks", "0")["cases"]
    assert opsweep.report("run", "--vectors", "d", "--backend", "ggml")["summary"]["pass"] == len(cases)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cut.gguf"], "llama.cpp cannot load"),
        (["cut.onnx"], "is cut short"),
        (["lone.onnx", "--dim", "past=3"], "decoder.data, which is missing"),
        (["encoder.onnx"], "give it with --dim length=N"),
        (["encoder.onnx", "--dim", "width=3"], "no dimension 'width' (it has: length)"),
        (["encoder.onnx", "--prompt", "x"], "--prompt is for a model in GGUF"),
        (["llama.gguf", "--blocks", "3"], "the model's last block is 2"),
        (["llama.gguf", "--blocks", "2..1"], "rising ranges"),
        (["llama.gguf", "--prompt", "x"], "has no tokenizer"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(models, tmp_path, monkeypatch, arguments, message):
    skip_without_llama(arguments[0])
    monkeypatch.chdir(tmp_path)
    for name, source in {"cut.gguf": "llama.gguf", "cut.onnx": "encoder.onnx"}.items():
        (tmp_path / name).write_bytes((models / source).read_bytes()[:-999])
    for name, source in {
        "lone.onnx": "decoder.onnx",
        "encoder.onnx": "encoder.onnx",
        "llama.gguf": "llama.gguf",
    }.items():
        (tmp_path / name).write_bytes((models / source).read_bytes())
    assert message in import_vectors(*arguments, "--dir", "d", status=2).stderr.splitlines()[-1]
    assert not (tmp_path / "d").exists()
