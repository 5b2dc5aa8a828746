"""A runner's memory and clock on CUDA, through PyTorch."""

import ctypes
from collections.abc import Callable

import numpy as np
import torch

from .arrays import Array
from .messages import Mistake

# The GPU waits so long before a timed call, so that all of its launches are queued and Python's time does not count.
_HEAD_START_CYCLES = 1_000_000
_EVICTION_BYTES = 256 << 20


class Cuda:
    """Memory is a PyTorch tensor of bytes."""

    MEMORY = 2  # opsweep::Memory::cuda

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise Mistake(f'its kernels have device="cuda", but PyTorch {torch.__version__} finds no CUDA device')
        self.name = torch.cuda.get_device_name()
        self.memory_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
        self.copies: list[Callable[[Array, Array], object]] = [
            torch.Tensor.copy_,
            lambda to, source: torch.neg(source.view(torch.int32), out=to.view(torch.int32)),
        ]
        self._clock: Clock | None = None

    def on_host(self, memory: np.ndarray) -> Array:
        return torch.from_numpy(memory)

    def upload(self, memory: np.ndarray) -> Array:
        return torch.from_numpy(memory).cuda()

    def allocate(self, number: int, count: int, name: str) -> Array:
        return torch.empty(count, dtype=torch.uint8, device="cuda")

    def release(self, number: int, count: int) -> None:
        if count > _EVICTION_BYTES:
            torch.cuda.empty_cache()  # Other backends share the device.

    def finish(self) -> None:
        """Waits for every stream."""
        torch.cuda.synchronize()

    def has_run_out(self, error: BaseException) -> bool:
        return isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)

    def time(self, call: Callable[[], object], to_evict: list[Array]) -> float:
        self._clock = self._clock or Clock()
        return self._clock.time(call, cold=bool(to_evict))


class Clock:
    """Times with events that span the whole context: no stream starts before the first, and all end before the last."""

    def __init__(self) -> None:
        self._pool = torch.ones(_EVICTION_BYTES // 4, device="cuda")
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._end.record()  # PyTorch makes an event when it is first recorded.
        self._driver = ctypes.CDLL("libcuda.so.1")
        if not hasattr(self._driver, "cuCtxRecordEvent"):
            raise Mistake("timing on CUDA needs a driver for CUDA 12.5 or later")
        self._context = ctypes.c_void_p()
        self._driver.cuCtxGetCurrent(ctypes.byref(self._context))

    def _on_context(self, function: str, event: torch.cuda.Event) -> None:
        if status := getattr(self._driver, function)(self._context, ctypes.c_void_p(event.cuda_event)):
            raise RuntimeError(f"{function} failed with the CUDA error {status}")

    def time(self, call: Callable[[], object], cold: bool) -> float:
        torch.cuda._sleep(_HEAD_START_CYCLES)
        if cold:
            self._pool.sum()
        self._start.record()
        self._on_context("cuCtxWaitEvent", self._start)
        call()
        self._on_context("cuCtxRecordEvent", self._end)
        torch.cuda.synchronize()
        return self._start.elapsed_time(self._end) * 1e6
