"""scripts/import-vectors, on models that the tests build."""

import json
import subprocess

import numpy as np
import pytest
from conftest import ROOT

ONNX_TEST = """
import sys, numpy as np, onnx
from pathlib import Path
from onnx import helper, numpy_helper
x = np.arange(12, dtype=np.float32).reshape(1, 2, 2, 3)
tests = {
    "pool": (helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[1, 2]), x[..., 1:]),
    "wrong": (helper.make_node("Relu", ["x"], ["y"]), x + 1),
    "cosine": (helper.make_node("Cos", ["x"], ["y"]), np.cos(x)),
}
for name, (node, y) in tests.items():
    data = Path(sys.argv[1], name, "test_data_set_0")
    data.mkdir(parents=True)
    ends = [[helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, None)] for end in "xy"]
    onnx.save(helper.make_model(helper.make_graph([node], name, *ends)), data.parent / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(x), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(y), data / "output_0.pb")
"""


def import_vectors(*arguments, status=0):
    done = subprocess.run([ROOT / "scripts/import-vectors", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    import_vectors("--help")
    for script in ([ROOT / "tests/cli/tiny_models.py"], ["-c", ONNX_TEST]):
        subprocess.run([ROOT / "build/import-tools/bin/python", *script, folder], check=True)
    return folder


def first_input(folder):
    return np.load(folder / json.loads((folder / "cases.json").read_text())["cases"][0]["inputs"]["input"])


@pytest.mark.parametrize(("dtype", "layers"), [("float32", 26), ("int8", 26), ("uint8", 25)])
def test_each_layer_agrees_with_litert(opsweep, models, tmp_path, dtype, layers):
    printed = import_vectors(models / f"{dtype}.tflite", "--dir", tmp_path / "d").stdout
    assert "2  CONCATENATION: no such operator" in printed
    assert opsweep.report("check", "d", "--tolerance", "relaxed")["summary"]["pass"] == layers
    strict = opsweep.report("check", "d", status=0 if dtype == "float32" else 1)["results"]
    rounded_twice = {result["id"][4:] for result in strict if result["status"] != "pass"}
    assert rounded_twice <= {"mul", "leaky_relu"}
    assert opsweep.report("run", "--vectors", "d", "--backend", "cpu")["summary"]["pass"] == layers


def test_bench_gives_a_time_for_each_layer_and_the_total(opsweep, models, tmp_path):
    import_vectors(models / "int8.tflite", "--dir", tmp_path / "d")
    printed = opsweep("bench", "--vectors", "d", "--backend", "cpu", "--max-time", "0.001").stdout
    assert printed.count("GB/s") == 26
    assert "002_depthwise_conv_2d" in printed
    assert "in total over 26 timings" in printed


def test_the_input_is_seeded_or_given(models, tmp_path):
    np.save(tmp_path / "x.npy", np.full((2, 8, 9, 4), 10 * 0.043))
    runs = {"a": [], "b": ["--seed", "0"], "c": ["--seed", "1"], "d": ["--input", f"t0={tmp_path}/x.npy"]}
    for name, flags in runs.items():
        import_vectors(models / "uint8.tflite", "--dir", tmp_path / name, *flags)
    a, b, c, given = (first_input(tmp_path / name) for name in runs)
    assert (a == b).all()
    assert (a != c).any()
    assert (given == 130).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["text"], "is no TFLite model"),
        (["cut"], "LiteRT cannot load"),
        (["absent"], "No such file"),
        (["empty"], "holds no ONNX test"),
        (["model", "--input", "text"], "is no .npy file"),
        (["model", "--input", "x.npy"], "holds int8 3, but the input 't0' is int8 2x8x9x4"),
        (["model", "--input", "image=x.npy"], "no input 'image' (it has: 't0')"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(models, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    model = (models / "int8.tflite").read_bytes()
    for name, content in {"model": model, "cut": model[:999], "text": b"hello"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "empty").mkdir()
    np.save("x.npy", np.zeros(3, np.int8))
    assert message in import_vectors(*arguments, "--dir", "d", status=2).stderr.splitlines()[-1]
    assert not (tmp_path / "d").exists()


def test_a_folder_in_use_is_left_alone(models, tmp_path):
    (tmp_path / "cases.json").write_text("mine")
    assert "not an empty folder" in import_vectors(models / "int8.tflite", "--dir", tmp_path, status=2).stderr
    assert (tmp_path / "cases.json").read_text() == "mine"


def test_onnx_tests_are_judged_by_their_own_outputs(opsweep, models, tmp_path):
    import_vectors(models, "--dir", tmp_path / "d")
    results = opsweep.report("check", "d", status=1)["results"]
    assert {result["id"]: result["status"] for result in results} == {"pool": "pass", "wrong": "fail"}
    assert (tmp_path / "d/left_out.txt").read_text() == "cosine\tCos: no such operator\n"
