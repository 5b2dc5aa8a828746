"""PyTorch as its users call it."""

from ._torch import add_kernels

add_kernels(compiled=False)
