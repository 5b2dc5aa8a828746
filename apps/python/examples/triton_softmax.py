"""A Triton softmax with a bug in its tail. docs/python.md finds it, shrinks it and fixes it."""

import opsweep
import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x_start: tl.tensor, y_start: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    x = tl.load(x_start + offsets, mask=columns < width, other=0.0).to(tl.float32)
    weights = tl.exp(x - tl.max(x, axis=0))
    tl.store(y_start + offsets, weights / tl.sum(weights, axis=0), mask=columns < width)


@opsweep.kernel("softmax", arrays="torch", device="cuda", dtypes=["f32", "f16", "bf16"])
def softmax(input: torch.Tensor) -> torch.Tensor:
    width = input.shape[-1]
    if width > 16384:
        raise opsweep.Unsupported("a row must fit in one block")
    x = input.contiguous()
    y = torch.empty_like(x)
    softmax_rows[(x.numel() // width,)](x, y, width, triton.next_power_of_2(width))
    return y
