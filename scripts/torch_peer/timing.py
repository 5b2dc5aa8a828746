"""Timing as opsweep does it on OpenCL: device events around the launches, after reading through a large pool."""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch

POOL_BYTES = 256 << 20
# The GPU waits this many cycles first, so that every launch is queued and Python's time is not counted.
HEAD_START_CYCLES = 1_000_000


@functools.cache
def pool() -> torch.Tensor:
    return torch.zeros(POOL_BYTES // 4, device="cuda")


def samples(run: Callable[[], Any], cold: bool, count: int) -> list[float]:
    """Nanoseconds."""
    events = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(count + 2)]
    for start, end in events:
        torch.cuda._sleep(HEAD_START_CYCLES)
        if cold:
            pool().sum()
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) * 1e6 for start, end in events[2:]]


@functools.cache
def copy_time(total_bytes: int, cold: bool, count: int) -> float:
    source = torch.ones((total_bytes + 7) // 8, device="cuda")
    target = torch.empty_like(source)
    return statistics.median(samples(lambda: target.copy_(source), cold, count))


def measure(run: Callable[[], Any], total_bytes: int, cache: str, count: int) -> dict[str, Any]:
    """A result's `timing`."""
    q1, median, q3 = statistics.quantiles(samples(run, cache == "cold", count), method="inclusive")
    return {
        "median_ns": median,
        "q1_ns": q1,
        "q3_ns": q3,
        "samples": count,
        "clock": "device",
        "cache": cache,
        "bytes": total_bytes,
        "gb_per_s": total_bytes / median,
        "share_of_copy": copy_time(total_bytes, cache == "cold", count) / median,
    }
