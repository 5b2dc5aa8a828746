"""What only a CUDA device can show. CI has none."""

import pytest
from conftest import ROOT, has_cuda

pytestmark = pytest.mark.skipif(not has_cuda(), reason="there is no CUDA device")

IMPORTS = """import functools, opsweep, torch, triton, triton.language as tl
kernel = functools.partial(opsweep.kernel, arrays="torch", device="cuda")
"""


def test_work_on_another_stream_is_judged_and_counts(folder):
    source = """
        side = functools.cache(torch.cuda.Stream)

        @kernel("activation")
        def hides(input, fn, out):
            with torch.cuda.stream(side()):
                torch.cuda._sleep(400_000)
                torch.square(input, out=out)
    """
    folder.write(source, imports=IMPORTS)
    (result,) = folder.results("bench activation/dtype=f32/shape=4096/fn=square --max-time 0.1")
    # No GPU runs 400,000 cycles in less. The hidden work is shorter than the head start, so it must also be held back.
    assert result["timing"]["median_ns"] > 100_000


def test_a_stray_write_is_seen_and_an_illegal_one_costs_one_case(folder):
    source = """
        @triton.jit
        def square(x, y, count, reach, BLOCK: tl.constexpr):
            i = tl.arange(0, BLOCK)
            values = tl.load(x + i, mask=i < count)
            tl.store(y + i + reach, values * values, mask=i < (count + 1) // 2 * 2)

        @kernel("activation")
        def kernel_(input, fn, out):
            square[(1,)](input, out, len(input), 1 << 40 if len(input) == 4 else 0, 8)
    """
    folder.write(source, imports=IMPORTS)
    results = folder.results("run activation --dtype f32 --shape 3 --shape 4 --shape 6 --fn square --jobs 1", status=1)
    assert [result["status"] for result in results] == ["fail", "crash", "pass"]
    assert "wrote out of bounds" in results[0]["reason"]
    assert "illegal memory access" in results[1]["reason"]


def test_the_triton_examples_bug_is_found_shrunk_and_fixed(folder):
    source = (ROOT / "apps/python/examples/triton_softmax.py").read_text()
    folder.write(source, imports="")
    sweep = "run softmax --dtype f32 --shape 8x1000,8x1024"
    assert [result["status"] for result in folder.results(sweep, status=1)] == ["fail", "pass"]
    shrunk = folder.opsweep("shrink softmax/dtype=f32/shape=8x1000 --plugin mine.py").stdout
    assert shrunk == "softmax/dtype=f32/shape=3\n"
    folder.write(source.replace("other=0.0", 'other=-float("inf")'), imports="")
    folder.results("run softmax --jobs 4")


def test_a_triton_kernel_in_a_function_is_sent():
    import opsweep
    import triton
    import triton.language as tl

    @triton.jit
    def square(x, y, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(y + i, tl.load(x + i) * tl.load(x + i))

    @opsweep.kernel("activation", arrays="torch", device="cuda")
    def kernel(input, fn, out):
        square[(1,)](input, out, 8)

    opsweep.run(kernel, "activation/dtype=f32/shape=8/fn=square").check()
