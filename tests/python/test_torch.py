"""PyTorch's tensors, estimated bounds, and the manual's examples. Each runs on CUDA where there is a device."""

import json
import re

import pytest
from conftest import ROOT, has_cuda

DEVICE = "cuda" if has_cuda() else "cpu"
IMPORTS = f"""import functools, opsweep, torch
nn = torch.nn.functional
kernel = functools.partial(opsweep.kernel, arrays="torch", device="{DEVICE}")
"""
SQUARE = "activation/dtype=f32/shape=5x67/fn=square"


def statuses(results):
    by_variant = {}
    for result in results:
        by_variant.setdefault(result["variant"], set()).add(result["status"])
    return by_variant


def test_the_manuals_examples_run_as_written(folder):
    manual = (ROOT / "docs/python.md").read_text()
    if DEVICE == "cpu":
        manual = manual.replace('"cuda"', '"cpu"').replace("cl:gpu", "cpu").replace("4096x4096", "64x64")
    files = re.findall(r"```python\n# (\S+)\n(.*?)```", manual, re.DOTALL)
    assert [name for name, _ in files] == ["mine.py", "packed.py", "test_mine.py", "fused.py"]
    for name, source in files:
        folder.write(source, name, imports="")
    commands = re.findall(r"^    opsweep (.*--plugin (?:mine|fused).py.*)", manual, re.MULTILINE)
    assert len(commands) == 3
    for command in [*commands, "run --plugin packed.py"]:
        assert re.search(r"\n[1-9]\d* passed", folder.opsweep(command).stdout)
    folder.python("-m", "pytest", "-q", "test_mine.py")
    assert (folder.path / "report.html").is_file()
    folder.python("fused.py")


def test_misbehaving_kernels_are_caught(folder):
    source = """
        seen = []

        @kernel("activation")
        def sound(input, fn):
            return input * input

        @kernel("activation")
        def replays(input, fn):
            seen.append(input * input)
            return seen[0]

        @kernel("activation")
        def overwrites(input, fn):
            return input.square_()

        @kernel("activation")
        def ignores_strides(input, fn):
            return input.as_strided(input.shape, (67, 1)).square()

        @kernel("activation")
        def elsewhere(input, fn):
            return input.square().to("meta")

        @kernel("activation")
        def widens(input, fn):
            return input.double().square()
    """
    folder.write(source, imports=IMPORTS)
    results = folder.results(f"run {SQUARE}/view=padded --variant all --threads 1", status=1)
    reasons = {result["variant"]: result.get("reason") for result in results}
    assert reasons.pop("sound") is None
    assert "gave the output of the call before" in reasons.pop("replays")
    assert "changed its input" in reasons.pop("overwrites")
    assert "elements are wrong" in reasons.pop("ignores_strides")
    assert "the result is on the device meta, but must be on" in reasons.pop("elsewhere")
    assert reasons == {"widens": "the result is torch.float64, but must be torch.float32"}


NORM = """
    @opsweep.operator(x="rows x width", w="width")
    def norm_gelu(x, w):
        return nn.gelu(nn.layer_norm(x, w.shape, w, eps=1e-6))

    def steps(x, w, eps=1e-6, summed=None, approximate="none", one_pass=False):
        dtype, x = x.dtype, x.float()
        centred = x - x.mean(-1, keepdim=True)
        variance = centred[:, :summed].square().sum(-1, keepdim=True) / x.shape[-1]
        if one_pass:
            variance = x.square().mean(-1, keepdim=True) - x.mean(-1, keepdim=True).square()
        return nn.gelu(centred * torch.rsqrt(variance + eps) * w, approximate=approximate).to(dtype)

    def add(name, function, **options):
        function.__name__ = name
        kernel(norm_gelu, **options)(function)

    add("eager", lambda x, w: norm_gelu(x, w))
    add("wide", lambda x, w: steps(x, w), arithmetic="steps=f32")
    add("narrow_steps", lambda x, w: norm_gelu(x.half(), w.half()).to(x.dtype), arithmetic="steps=f32")
    add("zeros", lambda x, w: torch.zeros_like(x))
    add("epsilon", lambda x, w: steps(x, w, eps=1e-5))
    add("lost_tail", lambda x, w: steps(x, w, summed=4032))
    add("tanh", lambda x, w: steps(x, w, approximate="tanh"), dtypes=["f32"])
    add("one_pass", lambda x, w: steps(x, w, one_pass=True), dtypes=["f32"])
"""


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_estimated_bounds_pass_sound_kernels_and_catch_faults(folder, dtype):
    folder.write(NORM, imports=IMPORTS)
    results = folder.results(f"run norm_gelu --dtype {dtype} --rows 4 --variant all --threads 1", status=1)
    found = statuses(results)
    assert found.pop("eager") == found.pop("wide") == {"pass"}
    assert len(found) == (6 if dtype == "f32" else 4)
    assert all("fail" in own for own in found.values()), found
    assert {result["bound"] for result in results} == {"estimated"}


def test_indices_ranges_choices_casts_and_work_in_place(folder):
    source = """
        from typing import Literal

        @opsweep.operator(logits="rows x classes", target="rows < classes", weight="rows in 1:2", out="f32")
        def loss(logits, target, weight, reduction: Literal["none", "sum"] = "none"):
            losses = torch.zeros(len(logits), device=logits.device)
            losses += nn.cross_entropy(logits.float(), target, reduction="none")
            losses.div_(weight.log() + 0.1 * weight)
            return losses.sum() if reduction == "sum" else losses

        @kernel(loss)
        def fused(logits, target, weight, reduction):
            return loss(logits, target, weight.float(), reduction)
    """
    folder.write(source, imports=IMPORTS)
    done = folder.opsweep("run --plugin mine.py --where dtype=f32,bf16 --filter classes=(2|70)(/|$) --json -")
    results = json.loads(done.stdout)["results"]
    assert statuses(results) == {"fused": {"pass"}}
    assert {result["params"]["reduction"] for result in results} == {"none", "sum"}
    assert "warning" not in done.stderr


def test_beside_a_large_size_the_dimensions_left_out_stay_small(folder):
    folder.write(NORM, imports=IMPORTS)

    def most_rows(width):
        listed = folder.opsweep(f"list cases norm_gelu --plugin mine.py --dtype f32 --width {width}").stdout
        return max(map(int, re.findall(r"rows=(\d+)", listed)))

    assert most_rows(8) > 1000
    assert 1 < most_rows(4096) <= 64


def test_rounded_operands_are_named_and_pass_once_declared(folder):
    source = """
        @opsweep.operator(a="m x k", b="k x n")
        def product(a, b):
            return (a @ b).relu()

        @kernel(product)
        def truncating(a, b):
            return product(*((x.view(torch.int32) & -8192).view(torch.float32) for x in (a, b)))
    """
    folder.write(source, imports=IMPORTS)
    case = "run product --dtype f32 --m 5 --k 300 --n 7 --fill uniform,positive"
    assert {result["meets"] for result in folder.results(case, status=1)} == {"operands=tf32"}
    folder.results(case + " --arithmetic operands=tf32")


def test_a_step_without_a_rule_is_named_in_a_warning(folder):
    source = """
        @opsweep.operator(x="n")
        def scan(x):
            return x.logcumsumexp(0)

        mine = kernel(scan)(lambda x: scan(x))
        opsweep.run(mine, dtype="f32", n=3)
    """
    folder.write(source, imports=IMPORTS)
    assert re.search(r"UserWarning: scan uses _?logcumsumexp, which has no rule", folder.python("mine.py").stderr)


@pytest.mark.parametrize("peer", ["torch_eager", "onnxruntime"])
def test_a_peer_passes_ordinary_cases_of_its_operators(folder, peer):
    flags = "--tolerance relaxed --threads 1 --where fill=uniform,bits --where dtype=f32"
    flags += " --filter ^(?!bbox|activation) --shard 1/4 --json -"
    results = json.loads(folder.opsweep(f"run --backend {peer} {flags}").stdout)["results"]
    passed = {result["op"] for result in results if result["status"] == "pass" and "expect" not in result["params"]}
    assert passed >= {"softmax", "matmul", "conv2d", "attention", "rope", "rms_norm", "layer_norm", "glu", "gather"}
