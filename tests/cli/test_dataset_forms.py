"""Groups that cover pairs, groups that draw from the seed, named sizes, and reasons for rejections."""

import itertools
import json
import math

import pytest
from test_datasets import dataset, softmax

CONV = {
    "op": "conv2d",
    "sizes": {"h": [1, 2, 5, 9], "w": [1, 4, 7], "g": [1, 2, 3]},
    "sweep": {
        "dtype": ["f32", "uint8", "int8"],
        "qinfo": ["0.1:3", "0.5:100"],
        "shape": "1x{h}x{w}x{2*g}",
        "groups": "{g}",
        "kernel": ["1:1", "3:3", "2:5"],
        "dilation": ["1:1", "2:2"],
        "padding": ["0:0:0:0", "2:2:2:2"],
        "per_channel": [False, True],
        "rounding": ["double", "single"],
    },
}
DRAWN = {"op": "reshape", "draw": 400, "sweep": {"dtype": "f32", "shape": "1..100000x1..100000x1..100000"}}


def ids(opsweep, *groups, flags=()):
    (opsweep.folder / "my.json").write_text(dataset(*groups))
    return opsweep.ids("--dataset", "my.json", *flags)


def keys_of(case):
    return dict(part.split("=") for part in case.split("/")[1:])


def sizes_of(case):
    return [int(size) for size in keys_of(case)["shape"].split("x")]


def pairs_in(cases):
    """Of conv2d's keys as its ids give them, so that a key which dropped out counts for nothing."""
    pairs = set()
    for case in cases:
        keys = {"kernel": "1:1", "dilation": "1:1", "padding": "0:0:0:0", "groups": "1", "per_channel": "false"}
        keys |= {} if "dtype=f32" in case else {"rounding": "double"}
        keys |= keys_of(case) | {"h": sizes_of(case)[1], "w": sizes_of(case)[2]}
        pairs |= set(
            itertools.combinations(sorted(i for i in keys.items() if i[0] not in ("shape", "weights_qinfo")), 2)
        )
    return pairs


def test_pairs_hold_every_pair_that_a_valid_case_has(opsweep):
    product, few = ids(opsweep, CONV), ids(opsweep, {**CONV, "cover": "pairs"})
    assert set(few) < set(product) and len(few) < 40 and len(product) > 4000
    assert pairs_in(few) == pairs_in(product)
    assert opsweep("list", "cases", "--dataset", "my.json").stderr == ""


def test_pairs_depend_on_neither_the_seed_nor_the_order_of_the_keys(opsweep):
    group = {**CONV, "cover": "pairs"}
    backwards = {
        **group,
        "sweep": dict(reversed(CONV["sweep"].items())),
        "sizes": dict(reversed(CONV["sizes"].items())),
    }
    assert ids(opsweep, group) == ids(opsweep, backwards, flags=("--seed", 7))


def test_a_size_counts_only_in_a_value_that_has_it(opsweep):
    group = {**softmax(shape=["{c}", "{r}x{c}"], beta=[1, 2, 3]), "sizes": {"r": "2..5", "c": [7, 8]}, "cover": "pairs"}
    found = {(sizes_of(case)[0], keys_of(case).get("beta")) for case in ids(opsweep, group)}
    assert found >= set(itertools.product(range(2, 6), (None, "2", "3")))


def test_sizes_as_typed_step_with_keys(opsweep):
    group = {**softmax(shape="{ Max-Rows }X{2 * c+1}", beta=[2, 3]), "zip": "{C}, beta"}
    assert ids(opsweep, {**group, "Sizes": {"max_rows": "4", "C": "1..2"}}) == [
        "softmax/dtype=f32/shape=4x3/beta=2",
        "softmax/dtype=f32/shape=4x5/beta=3",
    ]


def test_draws_follow_the_seed_and_nothing_else(opsweep):
    drawn = ids(opsweep, DRAWN)
    assert len(drawn) == 400 and not set(drawn) & set(ids(opsweep, DRAWN, flags=("--seed", 1)))
    assert ids(opsweep, softmax(), {**DRAWN, "draw": 500})[1:401] == drawn


def test_sizes_are_log_uniform_and_other_ranges_even(opsweep):
    decades = [int(math.log10(size)) for case in ids(opsweep, DRAWN) for size in sizes_of(case)]
    assert all(190 < decades.count(decade) < 290 for decade in range(5))
    group = {"op": "reshape", "draw": 400, "sweep": {"dtype": "int8", "shape": "9", "qinfo": "1:0..60000"}}
    assert 160 < sum(int(case.split(":")[1]) > 30000 for case in ids(opsweep, group)) < 240


def test_draws_are_valid_and_within_their_limits(opsweep):
    sizes = {"m": "1..4096", "k": "1..4096", "n": "1..4096"}
    sweep = {"dtype": "f32", "shape": "{m}x{k}", "columns": "{n}", "per_channel": [False, True]}
    limits = {"min_bytes": 4000, "max_bytes": 4e5, "max_operations": "400000"}
    drawn = ids(opsweep, {"op": "matmul", "draw": 200, "sizes": sizes, "sweep": sweep, **limits})
    assert len(drawn) == 200 and not any("per_channel" in case for case in drawn)
    for case in drawn:
        (m, k), n = sizes_of(case), int(keys_of(case)["columns"])
        assert 1000 <= m * k + k * n + m * n <= 100_000 and 2 * m * k * n <= 400_000


def test_draws_end_when_no_new_case_is_left(opsweep):
    assert len(ids(opsweep, {**softmax(shape="1..3"), "draw": 10})) == 3


def test_every_command_draws_the_same_cases(opsweep):
    drawn = sorted(ids(opsweep, {**DRAWN, "draw": 6, "max_bytes": 20000}, flags=("--seed", 5)))
    chosen = ("--dataset", "my.json", "--seed", 5)
    for index in (1, 2):
        opsweep("run", *chosen, "--backend", "cpu", "--shard", f"{index}/2", "--json", f"{index}.json")
    assert sorted(result["id"] for result in opsweep.report("merge", "1.json", "2.json")["results"]) == drawn
    opsweep("export", *chosen, "--dir", "v")
    assert sorted(opsweep.ids("--vectors", "v")) == drawn
    tuned = opsweep("tune", *chosen, "--backend", "cpu", "--max-time", 0.001, "--output", "my.tuning").stdout
    assert all(case + " " in tuned for case in drawn)
    opsweep("run", "--dataset", "my.json", "--backend", "cpu", "--shard", "2/2", "--json", "2.json")
    assert "seed" in opsweep.error("merge", "1.json", "2.json", "--json", "-")


def test_huge_takes_only_the_groups_that_name_it(opsweep):
    huge = {**softmax(shape="9"), "modes": "huge"}
    assert ids(opsweep, softmax(), huge, flags=("--mode", "huge")) == ["softmax/dtype=f32/shape=9"]
    assert ids(opsweep, softmax(), huge, flags=("--mode", "nightly")) == ["softmax/dtype=f32/shape=4"]


def test_a_reason_is_no_part_of_an_id(opsweep):
    group = {**softmax(axis=2), "expect": "rejected"}
    assert ids(opsweep, {**group, "reason": "out of range"}) == ids(opsweep, group)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({**softmax(), "cover": "pair"}, 'groups[0].cover: cover has no value "pair"'),
        ({**softmax(), "cover": "pairs", "draw": 3}, "give cover or draw, not both"),
        ({**softmax(), "draw": 0}, "groups[0].draw: 0 is out of range (use 1 to 100000)"),
        ({**softmax(), "draw": "many"}, 'groups[0].draw: "many" is not an integer'),
        ({**softmax(), "max_bytes": 9}, 'groups[0].max_bytes: this goes with "cover": "pairs" or with "draw"'),
        ({**softmax(), "draw": 3, "expect": "rejected"}, "pairs and draws are valid cases"),
        ({**softmax(axis=[2, 3]), "cover": "pairs"}, "groups[0]: no valid case was found; for one, softmax: axis 2"),
        ({**softmax(), "draw": 3, "max_bytes": 7}, "shape=4 has 32 bytes, over max_bytes"),
        ({**softmax(shape="1..600"), "cover": "pairs"}, "at most 512 values in all, not 601"),
        ({**softmax(shape="1..99999999", beta="1..99999999"), "draw": 3, "zip": "shape,beta"}, "limit is 10 million"),
        (softmax(shape=["4", "{n}"]), 'groups[0].sweep: shape: "{n}" needs "sizes" in its group'),
        ({**softmax(shape="{row}"), "sizes": {"rows": 2}}, 'did you mean "{rows}"?'),
        ({**softmax(shape="{n"), "sizes": {"n": 2}}, "lacks a closing brace"),
        ({**softmax(shape="1..3x{n}"), "sizes": {"n": 2}}, "has both a size and a range"),
        ({**softmax(shape="{n*n}"), "sizes": {"n": 2**40}}, '"n*n" is not a 64-bit integer'),
        ({**softmax(), "sizes": {"n": 2, "m": "{n}"}}, "groups[0].sizes.m: one size cannot be made of others"),
        ({**softmax(), "sizes": {"n": 2, "N": 3}}, 'the key "n" is repeated'),
        ({**softmax(), "sizes": {"2": 2}}, '"2" cannot name a size'),
        ({**softmax(), "reason": "axis"}, 'groups[0].reason: this goes with "expect": "rejected"'),
        ({**softmax(axis="2..4"), "expect": "rejected", "reason": ["a", "b"]}, "there are 2 reasons for 3 cases"),
        ({**softmax(axis=2), "expect": "rejected", "reason": " "}, "the reason is empty"),
    ],
    ids=lambda value: json.dumps(value)[-30:],
)
def test_a_bad_group_gets_one_message(opsweep, group, message):
    (opsweep.folder / "my.json").write_text(dataset(group))
    error = opsweep.error("list", "cases", "--dataset", "my.json")
    assert error.startswith("opsweep: my.json") and message in error
