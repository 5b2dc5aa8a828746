"""What the built-in datasets promise for every operator."""

import collections
import json
import lzma
import math
import re

import pytest
from conftest import ROOT


def operators(opsweep):
    return json.loads(opsweep("list", "ops", "--json", "-").stdout)["ops"]


def cases_by_operator(opsweep, *arguments):
    """The keys of each valid case."""
    cases = collections.defaultdict(list)
    for case in opsweep.ids(*arguments):
        op, *parts = case.split("/")
        if "expect=rejected" not in parts:
            cases[op].append(dict(part.split("=") for part in parts))
    return cases


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


@pytest.mark.parametrize("mode", ["precommit", "nightly", "benchmark"])
def test_no_released_case_is_lost(opsweep, mode):
    """`compare` would report it to everyone who keeps a baseline. The files are `list cases` of release 1."""
    with lzma.open(ROOT / f"tests/released_cases/{mode}.txt.xz", "rt") as released:
        gone = set(released.read().split()) - set(opsweep.ids("--mode", mode))
    for case in gone:
        # Only a rejection may go, once the operator takes its case.
        assert case.endswith("/expect=rejected")
        opsweep("run", case.removesuffix("/expect=rejected"), "--backend", "cpu", "--require-support")


def test_every_operator_has_pairs_draws_and_reasons(opsweep):
    for op in operators(opsweep):
        groups = json.loads(re.sub("//.*", "", (ROOT / f"datasets/{op['name']}.json").read_text()))["groups"]
        assert any(group.get("cover") == "pairs" and group["modes"] == ["precommit"] for group in groups), op["name"]
        assert any("draw" in group and group["modes"] == ["nightly"] for group in groups), op["name"]
        assert all("reason" in group for group in groups if "expect" in group), op["name"]


def test_every_operator_has_benchmarks_that_follow_the_seed(opsweep):
    first, second = (set(opsweep.ids("--mode", "benchmark", "--seed", seed)) for seed in (0, 1))
    assert {case.split("/")[0] for case in first - second} == {op["name"] for op in operators(opsweep)}


def test_nightly_crosses_every_fill_with_every_type_of_every_operator(opsweep):
    cases = cases_by_operator(opsweep, "--mode", "nightly")
    for op in operators(opsweep):
        (fills,) = (key["choices"] for key in op["params"] if key["name"] == "fill")
        found = {(case["dtype"], case.get("fill", "uniform")) for case in cases[op["name"]]}
        assert {(dtype, fill) for dtype, _ in found for fill in fills} - found == set(), op["name"]


def test_precommit_takes_each_dimension_past_8_and_16_bits(opsweep):
    counts = ("shape", "kernel", "window", "stride", "dilation", "pooled", "columns", "out_channels", "num_rois")
    counts += ("kv_length", "indices_shape")
    for op, cases in cases_by_operator(opsweep).items():
        # Counted from the last, as in broadcasting. High ranks have small sizes.
        sizes = collections.defaultdict(set)
        for case in cases:
            for key in set(counts) & set(case):
                for place, size in enumerate(numbers(case[key])[:-4:-1]):
                    sizes[key, place].add(size)
        if op == "attention":
            assert max(sizes.pop(("shape", 0))) == 256  # The limit of a head's depth.
        for place, found in sizes.items():
            assert any(256 < size < 65536 for size in found) and max(found) > 65536, (op, place)


def test_every_operator_has_huge_cases(opsweep):
    cases = cases_by_operator(opsweep, "--mode", "huge")
    for op in operators(opsweep):
        assert max(math.prod(numbers(case["shape"])) for case in cases[op["name"]]) > 2**31, op["name"]
