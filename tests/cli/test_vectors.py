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
