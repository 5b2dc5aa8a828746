"""The runner's side of lib/harness/runner/protocol.h, for Python kernels."""

import mmap
import os
import platform
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._kernel import Kernel, Unsupported
from .arrays import Array, Arrays, NumpyArrays, TorchArrays, extent
from .binding import Binding, Case, check_takes
from .contents import Contents
from .host import Host, load_support
from .messages import Channel, Mistake, one_line, with_traceback

if TYPE_CHECKING:
    from .cuda import Cuda

# opsweep::RunnerError
UNSUPPORTED, OTHER, NOT_OFFERED, DEVICE_LOST = 0, 3, 4, 5

Place = list[int]


class NotOffered(Exception):
    pass


def _versions() -> str:
    """Of the libraries that compute, among those that the file has loaded."""
    names = [name for name in ("torch", "triton", "onnxruntime", "jax", "numba") if name in sys.modules] or ["numpy"]
    found = [f"{name} {sys.modules[name].__version__}" for name in names]
    return f"{', '.join(found)} on Python {platform.python_version()}"


class Runner:
    """Each step of the protocol is the method of its name."""

    def __init__(self, contents: Contents, support_library: str, shared_file: int) -> None:
        self._contents = contents
        self._support = load_support(support_library)
        self._mapping = np.frombuffer(mmap.mmap(shared_file, 0), np.uint8)
        os.close(shared_file)
        self._area = self._mapping[self._support.begin_serving(self._mapping.ctypes.data) :]
        self._default_threads = int(os.environ["OMP_NUM_THREADS"])
        self._device: Host | Cuda = Host(self._support)
        self._shared: Array = self._area
        self._arrays: dict[str, Arrays] = {}
        self._buffers: dict[int, Array] = {}
        self._constants: dict[int, bytearray] = {}
        self._bindings: dict[int, Binding] = {}
        self._copies: dict[int, tuple[Callable[[Array, Array], object], int]] = {}

    def serve(self, channel: Channel) -> None:
        while (steps := channel.receive()) is not None:
            reply: dict[str, Any] = {"answers": []}
            for name, *arguments in steps:
                if "error" in reply and name != "release":
                    continue
                try:
                    reply["answers"].append(getattr(self, name)(*arguments))
                except BaseException as error:
                    reply["error"] = self._describe(error)
                    self._constants.clear()
                if name in ("prepare", "run", "sample") and (changed := self._support.restore_float_mode()):
                    reply["complaint"] = f"left {changed.decode()} changed"
            channel.send(reply)

    def _describe(self, error: BaseException) -> tuple[int, str]:
        try:
            self._device.finish()
        except RuntimeError as lasting:
            return DEVICE_LOST, one_line(lasting)
        if isinstance(error, NotOffered | Unsupported):
            return NOT_OFFERED if isinstance(error, NotOffered) else UNSUPPORTED, str(error) or "it gave no reason"
        return OTHER, with_traceback(error)

    def open(self) -> dict[str, Any]:
        kinds = {kernel.arrays for kernel in self._contents.kernels}
        self._arrays = {kind: TorchArrays() if kind == "torch" else NumpyArrays() for kind in kinds}
        if self._contents.kernels[0].device == "cuda":
            from .cuda import Cuda

            try:
                self._device = Cuda()
            except Mistake as error:
                raise Mistake(f"{self._contents.path}: {error}") from None
        self._shared = self._device.on_host(self._area)
        return {
            "hardware": self._device.name,
            "driver": _versions(),
            # Backends with the same `device` share their measured copy rate, and this one has slower ways to copy.
            "device": "Python",
            "emulated": False,
            "memory": self._device.MEMORY,
            "memory_bytes": self._device.memory_bytes,
            "alignment": 1,
            "padding": 0,
            "plugin": str(self._contents.path),
            "spell_out": True,
        }

    def _kernels_for(self, case: Case, variant: str) -> dict[str, Kernel]:
        """Those that take the case. Raises the first one's refusal if there are none."""
        kernels = self._contents.kernels_of(case["op"])
        if not kernels:
            raise NotOffered(f"the file has no kernel for {case['op']}")
        if variant and variant not in kernels:
            raise Unsupported(f'{case["op"]} has no kernel "{variant}" (it has: {", ".join(kernels)})')
        refusals = []
        for name in list(kernels):
            try:
                if variant in ("", name):
                    check_takes(kernels[name], case)
                    continue
            except Unsupported as refusal:
                refusals.append(refusal)
            del kernels[name]
        if not kernels:
            raise refusals[0]
        return kernels

    def variants(self, case: Case, allowed: str) -> list[str]:
        return list(self._kernels_for(case, ""))

    def constant(self, index: int, count: int, at: int) -> None:
        self._constants.setdefault(index, bytearray()).extend(self._area[at : at + count].data)

    def prepare(self, number: int, case: Case, variant: str, group: int, threads: int, allowed: str) -> list[Any]:
        constants, self._constants = self._constants, {}
        name, kernel = next(iter(self._kernels_for(case, variant).items()))
        arrays = self._arrays[kernel.arrays]
        if (
            threads
            and kernel.arrays != "torch"
            and "threads" not in kernel.arguments.names
            and not kernel.arguments.takes_all
        ):
            raise Unsupported("it has no threads")
        start = time.perf_counter_ns()
        wanted = constants.items() if kernel.prepares else ()
        uploaded = {index: self._device.upload(np.frombuffer(data, np.uint8)) for index, data in wanted}
        self._bindings[number] = Binding(kernel, case, arrays, threads or self._default_threads, uploaded)
        self._device.finish()
        return [name, time.perf_counter_ns() - start, self._bindings[number].arithmetic]

    def prepare_copy(self, number: int, words: int, index: int) -> bool:
        if index < len(self._device.copies):
            self._copies[number] = (self._device.copies[index], 4 * words)
        return index < len(self._device.copies)

    def allocate(self, number: int, count: int, name: str) -> None:
        try:
            self._buffers[number] = self._device.allocate(number, count, name)
        except Exception as error:
            if self._device.has_run_out(error):
                raise Unsupported(f"there is no room for the {count} bytes of {name}") from None
            raise

    def release(self, number: int) -> None:
        self._bindings.pop(number, None)
        self._copies.pop(number, None)
        if number in self._buffers:
            self._device.release(number, len(self._buffers.pop(number)))

    def _at(self, place: Place, count: int) -> Array:
        return self._buffers[place[0]][place[1] : place[1] + count]

    def write(self, place: Place, count: int, at: int) -> None:
        self._at(place, count)[...] = self._shared[at : at + count]

    def read(self, place: Place, count: int, at: int) -> None:
        self._shared[at : at + count] = self._at(place, count)

    def copy(self, source: Place, target: Place, count: int) -> None:
        self._at(target, count)[...] = self._at(source, count)

    def _bind(self, number: int, places: list[Place]) -> tuple[list[Array], Callable[[], None], Callable[[], None]]:
        binding = self._bindings[number]
        memories = [
            self._at(place, extent(tensor) * binding.arrays.dtype(tensor["dtype"]).itemsize)
            for place, tensor in zip(places, binding.tensors, strict=True)
        ]
        torch = sys.modules.get("torch")
        if torch and torch.get_num_threads() != binding.threads:
            torch.set_num_threads(binding.threads)
        return memories, *binding.bind(memories)

    def run(self, number: int, places: list[Place]) -> None:
        _, call, store = self._bind(number, places)
        self._device.finish()  # A kernel may read its inputs on another stream than the one that wrote them.
        self._support.poison(True)
        try:
            call()
        finally:
            self._support.poison(False)
        self._device.finish()
        store()

    def sample(self, number: int, places: list[Place], cold: bool) -> list[float]:
        control = self.control()
        if number in self._copies:
            copy, count = self._copies[number]
            source, target = memories = [self._at(place, count) for place in places]
            return [control, self._device.time(lambda: copy(target, source), memories if cold else [])]
        memories, call, store = self._bind(number, places)
        nanoseconds = self._device.time(call, memories if cold else [])
        store()
        return [control, nanoseconds]

    def control(self) -> float:
        return self._support.control_nanoseconds()
