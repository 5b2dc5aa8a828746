"""A runner's memory and clock on the host."""

import ctypes
import os
import time
from collections.abc import Callable

import numpy as np

from .arrays import Array


def load_support(path: str) -> ctypes.CDLL:
    """apps/python/support.cpp."""
    library = ctypes.CDLL(path)
    size, pointer, text = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_char_p
    for name, result, arguments in [
        ("begin_serving", size, [pointer]),
        ("allocate_guarded", pointer, [ctypes.c_uint64, size, text]),
        ("release_guarded", None, [ctypes.c_uint64]),
        ("restore_float_mode", text, []),
        ("control_nanoseconds", ctypes.c_double, []),
        ("processor_name", text, []),
        ("evict", None, [pointer, size]),
        ("poison", None, [ctypes.c_bool]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class Host:
    """Memory is a NumPy array of bytes."""

    MEMORY = 0  # opsweep::Memory::host

    def __init__(self, support: ctypes.CDLL) -> None:
        self._support = support
        self.name: str = support.processor_name().decode()
        self.memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
        self.copies: list[Callable[[Array, Array], object]] = [np.copyto]

    def on_host(self, memory: np.ndarray) -> Array:
        return memory

    def upload(self, memory: np.ndarray) -> Array:
        return memory

    def allocate(self, number: int, count: int, name: str) -> Array:
        address = self._support.allocate_guarded(number, count, name.encode())
        if not address:
            raise MemoryError
        return np.frombuffer((ctypes.c_uint8 * count).from_address(address), np.uint8)

    def release(self, number: int, count: int) -> None:
        self._support.release_guarded(number)

    def finish(self) -> None:
        pass

    def has_run_out(self, error: BaseException) -> bool:
        return isinstance(error, MemoryError)

    def time(self, call: Callable[[], object], to_evict: list[Array]) -> float:
        for memory in to_evict:
            self._support.evict(memory.ctypes.data, memory.size)
        start = time.perf_counter_ns()
        call()
        return time.perf_counter_ns() - start
