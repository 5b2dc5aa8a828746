"""A plugin is offered only what it has said that it knows."""

import pytest

MATRIX = ("reshape", "--shape", "3x5")


def trusting(opsweep, *flags):
    return ("--plugin", opsweep.compile("tests/plugins/trusting.c", *flags))


@pytest.mark.parametrize("version", [1, 2])
def test_a_plugin_that_knows_release_1_stays_green(opsweep, version):
    plugin = trusting(opsweep, f"-DVERSION={version}")
    summary = opsweep.report("run", "reshape", "rope", *plugin, "--require-support")["summary"]
    assert summary["pass"] > 100 and summary["left_out"] > 100
    assert summary["total"] + summary["left_out"] == len(opsweep.ids("reshape", "rope"))


@pytest.mark.parametrize(
    ("case", "unknown"),
    [
        ("rms_norm/dtype=f32/shape=4", "rms_norm"),
        ("reshape/dtype=bf16/shape=4", "bf16"),
        ("reshape/dtype=f32/shape=4x4/view=padded", "strides"),
        ("matmul/dtype=f16/shape=4x4", "a float matmul with f16"),
        ("matmul/dtype=f32/shape=4x4/constant_weights=false", "weights that are not constant"),
        ("activation/dtype=f32/shape=4/fn=exp", "fn=exp"),
        ("binary/dtype=f32/shape=4/fn=add/in_place=true", "in_place"),
        ("pool2d/dtype=f32/shape=1x4x4x1/fn=average/window=2:2/count_padding=true", "count_padding"),
    ],
)
def test_what_release_1_lacked_is_left_out_by_name(opsweep, case, unknown):
    done = opsweep("run", "reshape/dtype=f32/shape=4", case, *trusting(opsweep, "-DVERSION=1"), "--require-support")
    assert f"has not said that it knows {unknown}" in done.stdout + done.stderr


def test_a_sweep_that_offers_nothing_is_not_green(opsweep):
    opsweep("run", "rope", *trusting(opsweep), status=2)


def test_listing_parameters_brings_new_types_and_keeps_other_parameters_away(opsweep):
    cases = (*MATRIX, "--dtype", "bf16", "--out-shape", "15,5x3")
    for heeded, passes in (("", 1), ("out_shape", 2)):
        summary = opsweep.report("run", *cases, *trusting(opsweep, f'-DPARAMETERS="{heeded}"'))["summary"]
        assert (summary["pass"], summary["left_out"]) == (passes, 2 - passes)


def test_views_go_to_a_plugin_that_claims_them_and_show_if_it_ignores_them(opsweep):
    cases = (*MATRIX, "--dtype", "f32", "--out-shape", "5x3", "--view", "dense,padded,transposed")
    assert opsweep.report("run", *cases, *trusting(opsweep, "-DCLAIMS_STRIDES", "-DSTRIDES"))["summary"]["pass"] == 3
    results = opsweep.report("run", *cases, *trusting(opsweep, "-DCLAIMS_STRIDES"), status=1)["results"]
    assert [one["status"] for one in results] == ["pass", "fail", "fail"]
