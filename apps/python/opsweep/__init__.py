"""Judges and times Python, Triton and CUDA kernels with the opsweep program.

@opsweep.kernel("softmax", arrays="torch")
def softmax(input, axis):
    return torch.softmax(input, axis)

opsweep.run(softmax, dtype=["f32", "bf16"], shape="4x1..65").check()
"""

from ._kernel import Kernel, Quantization, Unsupported, kernel
from ._operator import Operator, operator
from ._program import UsageError
from ._sweep import Report, bench, run

__all__ = [
    "Kernel",
    "Operator",
    "Quantization",
    "Report",
    "Unsupported",
    "UsageError",
    "bench",
    "kernel",
    "operator",
    "run",
]
