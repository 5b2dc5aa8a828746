"""Judging through files: export, check, --vectors and --dump-failures."""

import json

import numpy as np
import pytest

SOFTMAXES = ("softmax", "--dtype", "f32", "--shape", "3x5,4x67,2x1000")


class Folder:
    def __init__(self, opsweep, *selection, name="v"):
        opsweep("export", *selection, "--dir", name)
        self.path = opsweep.folder / name
        self.index = json.loads((self.path / "cases.json").read_text())
        self.cases = self.index["cases"]

    def load(self, relative):
        return np.load(self.path / relative)

    def compute(self, function):
        for case in self.cases:
            np.save(self.path / case["output"], function(self.load(case["inputs"]["input"]), case["params"]))

    def save_index(self):
        (self.path / "cases.json").write_text(json.dumps(self.index))


def numpy_softmax(x, params):
    """In float32 throughout, as an accelerator would."""
    if x.dtype == np.uint16:  # The bits of bf16.
        wide = numpy_softmax((x.astype(np.uint32) << 16).view(np.float32), params).view(np.uint32)
        return ((wide + 0x7FFF + (wide >> 16 & 1)) >> 16).astype(np.uint16)
    axes = tuple(range(params["axis"] % x.ndim, x.ndim)) if params["flatten"] else (params["axis"] % x.ndim,)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    lines = np.ascontiguousarray(moved, np.float32).reshape(*moved.shape[: -len(axes)], -1)
    gain = np.float32(params["beta"]) * np.float32(params.get("qinfo", {"scale": 1})["scale"])
    with np.errstate(all="ignore"):
        terms = np.exp(gain * (lines - lines.max(-1, keepdims=True)))
        result = terms / terms.sum(-1, keepdims=True)
    if "qinfo" in params:
        result = np.minimum(np.rint(result * 256), 255) + np.iinfo(x.dtype).min
    return np.moveaxis(result.astype(x.dtype).reshape(moved.shape), range(-len(axes), 0), axes)


def reasons(opsweep, *arguments):
    return [one.get("reason") for one in opsweep.report(*arguments, status=1)["results"]]


def test_a_sound_independent_softmax_passes(opsweep):
    folder = Folder(opsweep, "softmax", "--filter", "^(?!.*fixed_point)", "--inputs-only")
    folder.compute(numpy_softmax)
    assert opsweep.report("check", "v")["summary"]["pass"] == len(folder.cases) > 500


def test_the_reference_is_recomputed_and_not_read(opsweep):
    folder = Folder(opsweep, *SOFTMAXES)
    folder.compute(lambda x, params: numpy_softmax(x, params) * np.float32(1.0001))
    for case in folder.cases:
        np.save(folder.path / case["expected"], folder.load(case["output"]))
    assert all("1.0001 times the right value" in reason for reason in reasons(opsweep, "check", "v"))
    assert opsweep.report("check", "v", "--tolerance", "relaxed")["summary"]["pass"] == 3


def test_half_precision_arithmetic_needs_the_half_tolerance(opsweep):
    def in_half(x, _):
        terms = np.exp(x - x.max(-1, keepdims=True))
        return terms / np.add.accumulate(terms, -1)[..., -1:]

    folder = Folder(opsweep, "softmax", "--dtype", "f16", "--shape", "64x200")
    folder.compute(in_half)
    opsweep("check", "v", status=1)
    opsweep("check", "v", "--tolerance", "half")
    folder.compute(lambda x, params: in_half(x, params) * np.float16(1.25))
    opsweep("check", "v", "--tolerance", "half", status=1)


def test_a_missing_or_misshapen_output_fails_its_own_case(opsweep):
    folder = Folder(opsweep, *SOFTMAXES)
    folder.compute(numpy_softmax)
    (folder.path / folder.cases[0]["output"]).unlink()
    np.save(folder.path / folder.cases[1]["output"], np.zeros((67, 4), np.float32))
    found = {one["id"]: one.get("reason") for one in opsweep.report("check", "v", status=1)["results"]}
    missing, misshapen, right = (found[case["id"]] for case in folder.cases)
    assert "output.npy" in missing and "must be f32 4x67" in misshapen and right is None


@pytest.mark.parametrize("way_out", ["../x.npy", "ABSOLUTE", "link/x.npy"])
def test_a_path_cannot_leave_the_folder(opsweep, way_out):
    folder = Folder(opsweep, *SOFTMAXES)
    np.save(opsweep.folder / "x.npy", np.zeros((3, 5), np.float32))
    (folder.path / "link").symlink_to(opsweep.folder)
    folder.cases[0]["inputs"]["input"] = way_out.replace("ABSOLUTE", str(opsweep.folder / "x.npy"))
    folder.save_index()
    assert "leads outside the folder" in opsweep.error("check", "v")


def test_export_leaves_a_used_folder_alone(opsweep):
    folder = Folder(opsweep, *SOFTMAXES)
    assert "not empty" in opsweep.error("export", "reshape", "--dir", "v")
    assert json.loads((folder.path / "cases.json").read_text()) == folder.index
    assert not (folder.path / folder.cases[0]["output"]).exists()


def test_inputs_depend_on_the_seed_and_the_case_alone(opsweep):
    def last_input(name, *selection):
        folder = Folder(opsweep, *selection, name=name)
        return folder.load(folder.cases[-1]["inputs"]["input"]).tobytes()

    alone = "softmax/dtype=f32/shape=2x1000"
    assert last_input("a", *SOFTMAXES) == last_input("b", alone) != last_input("c", alone, "--seed", 1)


def test_a_folders_own_inputs_run_on_a_backend(opsweep):
    folder = Folder(opsweep, "reshape", "--dtype", "f32", "--shape", 4)
    arguments = ("run", "--vectors", "v", "--backend", "faults", "--variant", "narrow.nan_payload_lost")
    np.save(folder.path / folder.cases[0]["inputs"]["input"], np.ones(4, np.float32))
    opsweep(*arguments)
    np.save(folder.path / folder.cases[0]["inputs"]["input"], np.uint32([0, 0, 0x7FC00001, 0]).view(np.float32))
    assert "--vectors v" in opsweep.report(*arguments, status=1)["results"][0]["repro"]


def test_a_dumped_failure_fails_again_from_its_files(opsweep):
    faulty = ("--backend", "faults", "--variant", "narrow.f32_result_through_16_bits")
    found = reasons(opsweep, "run", *SOFTMAXES, *faulty, "--dump-failures", "d")
    assert sorted(reasons(opsweep, "check", "d"), key=str) == sorted(filter(None, found), key=str) != []
    opsweep("run", "--vectors", "d", "--backend", "cpu")


def test_a_folder_says_what_it_did_not_compute(opsweep):
    folder = Folder(opsweep, *SOFTMAXES)
    folder.compute(numpy_softmax)
    for case in folder.cases[:2]:
        (folder.path / case["output"]).unlink()
    folder.cases[0]["unsupported"] = "no short lines"
    folder.save_index()
    assert opsweep.report("check", "v", status=1)["summary"]["fail"] == 1
    results = opsweep.report("check", "v", "--skip-missing")["results"]
    assert {one.get("reason") for one in results} == {"no short lines", "the folder has no output for it", None}
    opsweep("check", "v", "--skip-missing", "--require-support", status=1)
    (folder.path / folder.cases[2]["output"]).write_text("not a tensor")
    opsweep("check", "v", "--skip-missing", status=1)
    (folder.path / folder.cases[2]["output"]).unlink()
    assert "supported no case" in opsweep.error("check", "v", "--skip-missing")


def test_a_folder_names_its_backend_and_gives_times(opsweep):
    folder = Folder(opsweep, *SOFTMAXES)
    folder.compute(numpy_softmax)
    folder.index["backend"] = {"name": "cpu", "device": "NPU rev B"}
    folder.cases[0]["time_ns"], folder.cases[1]["time_ns"] = [30, 10, 20], 7
    np.save(folder.path / folder.cases[1]["output"], np.zeros((4, 67), np.float32))
    folder.save_index()
    report = opsweep.report("check", "v", status=1)
    assert report["context"]["backends"][0]["device"] == "NPU rev B"
    right, wrong, untimed = (next(one for one in report["results"] if one["id"] == c["id"]) for c in folder.cases)
    assert (right["backend"], right["timing"]["median_ns"], right["timing"]["gb_per_s"]) == ("cpu", 20, 6)
    assert "timing" not in wrong and "timing" not in untimed and " check v " in wrong["repro"]


def test_a_folder_declares_an_arithmetic_for_all_cases_or_for_one(opsweep):
    folder = Folder(opsweep, "matmul", "--dtype", "f32", "--shape", "4x64,4x65")
    for case in folder.cases:
        x, w = (folder.load(path).astype(np.float16).astype(np.float32) for path in case["inputs"].values())
        np.save(folder.path / case["output"], x @ w)
    assert [one["meets"] for one in opsweep.report("check", "v", status=1)["results"]] == ["operands=tf32"] * 2
    folder.index["arithmetic"] = "operands=f16"
    folder.cases[1]["arithmetic"] = "operands=bf16"
    folder.save_index()
    results = opsweep.report("check", "v")["results"]
    assert [one["arithmetic"] for one in results] == ["operands=f16", "operands=bf16"]
    assert opsweep.report("check", "v", "--arithmetic", "default", status=1)["summary"]["fail"] == 2

    opsweep("check", "v", "--json", "r.json", "--resume")
    folder.cases[1]["arithmetic"] = "default"
    folder.save_index()
    opsweep("check", "v", "--json", "r.json", "--resume", status=1)


def test_int64_serves_for_indices(opsweep):
    folder = Folder(opsweep, "reduce", "--dtype", "f32", "--shape", "5x9", "--fn", "argmax", "--axes", 1)
    folder.compute(lambda x, _: x.argmax(1).astype(np.int64))
    opsweep("check", "v")
    folder.compute(lambda x, _: x.argmax(1).astype(np.int64) + 2**32)
    assert "only for values that fit s32" in reasons(opsweep, "check", "v")[0]


@pytest.mark.parametrize(
    ("output", "bound", "reason"),
    [
        ([1.05, np.nan, 3], 0.1, None),
        ([1.05, np.nan, 9], [0.1, np.nan, np.inf], None),
        ([1.05, np.nan, 3], [0.01, 0, 0], "1 of 3 elements is wrong"),
        ([1, 2, 3], 0.1, "1 of 3 elements is wrong"),
        ([1, np.nan], 0.1, "must be 3 like the expected values"),
        ([1, np.nan, 3], [0, 0], "must be one number, or 3"),
        ([1, np.nan, 3], [0, 0, -1], "the bound of [2] is -1"),
        ([1, np.nan, 3], np.nan, "must be 0 or more"),
    ],
)
def test_a_custom_case_is_judged_by_its_own_files(opsweep, output, bound, reason):
    folder = Folder(opsweep, "softmax/dtype=f32/shape=4")
    folder.compute(numpy_softmax)
    arrays = {"expected": np.float64([1, np.nan, 3]), "bound": np.float64(bound), "output": np.float32(output)}
    for name, array in arrays.items():
        np.save(folder.path / f"{name}.npy", array)
    folder.cases.append({"id": "mine", "op": "custom", **{name: f"{name}.npy" for name in arrays}})
    folder.save_index()
    (result,) = opsweep.report("check", "v", "custom", status=1 if reason else 0)["results"]
    assert result["id"] == "mine" and (reason or "") in result.get("reason", "")
    summary = opsweep.report("run", "--vectors", "v", "--backend", "cpu")["summary"]
    assert (summary["pass"], summary["unsupported"]) == (1, 1)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"unsupported": True}, "give the reason as text"),
        ({"time_ns": [5, 0]}, "above 0"),
        ({"arithmetic": "tf32"}, "not KEY=VALUE"),
        ({"bound": "b.npy"}, '"op": "custom"'),
    ],
)
def test_a_mistake_in_the_index_is_named(opsweep, entry, said):
    folder = Folder(opsweep, *SOFTMAXES)
    folder.cases[1].update(entry)
    folder.save_index()
    error = opsweep.error("check", "v")
    assert "cases[1]" in error and said in error
