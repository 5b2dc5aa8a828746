"""PyTorch under torch.compile, specialized for each case."""

from ._torch import add_kernels

add_kernels(compiled=True)
