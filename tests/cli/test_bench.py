"""What bench and tune report. No test here depends on how long anything took."""

import pytest

CASE = "softmax/dtype=f32/shape=16x100"
BRIEFLY = ("--max-time", 0.01)


@pytest.mark.parametrize(("backend", "clock"), [("cpu", "host"), ("cl", "device")])
@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_a_timing_is_consistent(opsweep, backend, clock, cache):
    (result,) = opsweep.report("bench", CASE, "--backend", backend, "--cache", cache, *BRIEFLY)["results"]
    timing = result["timing"]
    assert (timing["clock"], timing["cache"], timing["bytes"]) == (clock, cache, 2 * 4 * 1600)
    assert 0 < timing["q1_ns"] <= timing["median_ns"] <= timing["q3_ns"]
    assert timing["gb_per_s"] == pytest.approx(timing["bytes"] / timing["median_ns"], rel=1e-3)
    assert timing["share_of_copy"] > 0 and timing["samples"] >= 1


def test_only_a_product_is_set_against_the_peak_rate(opsweep):
    products = [f"matmul/dtype={dtype}/shape=32x64" for dtype in ("f32", "bf16", "qasymm8_signed/qinfo=1:0")]
    results = opsweep.report("bench", CASE, *products, "--backend", "cpu", *BRIEFLY)["results"]
    assert [result["timing"].get("share_of_peak", 0) > 0 for result in results] == [True, True, True, False]


def test_several_workers_time_a_device_but_not_the_host(opsweep):
    cases = ("softmax", "--dtype", "f32", "--shape", "1..6x100", "--jobs", 3, *BRIEFLY)
    results = opsweep.report("bench", *cases, "--backend", "cl")["results"]
    assert [result["timing"]["bytes"] for result in results] == [800 * rows for rows in range(1, 7)]
    assert "--jobs: cpu runs on the cores" in opsweep.error("bench", *cases, "--backend", "cl,cpu")


def test_a_wrong_result_gets_no_time(opsweep):
    faulty = ("--backend", "faults", "--variant", "narrow.f32_result_through_16_bits")
    (result,) = opsweep.report("bench", CASE, *faulty, *BRIEFLY, status=1)["results"]
    assert result["status"] == "fail" and "timing" not in result


def test_beside_a_baseline_a_peer_within_the_relaxed_bound_is_timed_and_marked(opsweep):
    (opsweep.folder / "rough.c").write_text(
        "#include <math.h>\n#define expf(z) (expf(z) * (1 + 2e-5f * (i % 3)))\n"
        '#include "apps/plugins/example/example.c"\n'
    )
    peers = ("--plugin", opsweep.compile(opsweep.folder / "rough.c", "-lm"), "--backend", "cpu,example")
    opsweep("bench", CASE, *peers, *BRIEFLY, status=1)
    ours, theirs = opsweep.report("bench", CASE, *peers, "--baseline", "example", *BRIEFLY)["results"]
    assert "tolerance" not in ours and theirs["tolerance"] == "relaxed" and "timing" in theirs
    assert "geometric mean" in opsweep("bench", CASE, *peers, "--baseline", "example", *BRIEFLY).stdout


def test_a_tuning_file_is_written_and_obeyed(opsweep):
    case = "reshape/dtype=f32/shape=5000"
    opsweep("tune", case, "--backend", "cpu", "--output", "tuning.txt", *BRIEFLY)
    path = opsweep.folder / "tuning.txt"
    *head, choice = path.read_text().splitlines()
    for variant in ["memcpy", "vectors"]:
        path.write_text("\n".join([*head, variant + choice[choice.index(" ") :]]))
        assert opsweep.report("run", case, "--backend", "cpu", "--tuning", path)["results"][0]["variant"] == variant


def test_tune_passes_over_a_wrong_candidate(opsweep):
    done = opsweep("tune", CASE, "--backend", "faults", "--output", "tuning.txt", *BRIEFLY, status=1)
    assert "passed over narrow.f32_result_through_16_bits" in done.stdout
    assert "through_16_bits" not in (opsweep.folder / "tuning.txt").read_text()
