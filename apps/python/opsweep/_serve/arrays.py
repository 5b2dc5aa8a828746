"""NumPy's arrays and PyTorch's tensors behind one interface."""

from typing import Any, Protocol

import numpy as np

from .._kernel import Unsupported
from .._types import ARRAY_TYPE_NAMES
from .messages import Mistake

Array = Any
Tensor = dict[str, Any]
"""As spelled_case.h describes it."""


class Arrays(Protocol):
    def dtype(self, name: str) -> Any:
        """The library's own type. A block format is bytes."""

    def view(self, memory: Array, tensor: Tensor) -> Array:
        """The tensor that starts at the first byte of `memory`."""

    def as_int64(self, array: Array) -> Array: ...

    def checked(self, result: object, out: Array) -> Array:
        """Raises Mistake unless `result` can stand for `out`."""

    def is_dense_and_own(self, result: Array, inputs: list[Array]) -> bool:
        """A view of an input, or with gaps, leaves work for whoever reads it."""

    def store(self, result: Array, out: Array) -> None: ...


def extent(tensor: Tensor) -> int:
    """Elements from the first to the last, with the gaps."""
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor["stored_shape"], tensor["strides"], strict=True))


def _check_description(result: Array, out: Array, is_index: bool) -> None:
    def spelled(shape: tuple[int, ...]) -> str:
        return "x".join(map(str, shape)) or "scalar"

    if tuple(result.shape) != tuple(out.shape):
        raise Mistake(f"the result has the shape {spelled(result.shape)}, but must have {spelled(out.shape)}")
    if result.dtype != out.dtype and not is_index:
        raise Mistake(f"the result is {result.dtype}, but must be {out.dtype}")


def _wrong_kind(result: object, wanted: str) -> Mistake:
    if result is None:
        return Mistake("the function returned nothing; return the result, or name `out` and fill it")
    return Mistake(f"the result is a {type(result).__module__}.{type(result).__name__}, but must be {wanted}")


class NumpyArrays:
    def dtype(self, name: str) -> Any:
        native = ARRAY_TYPE_NAMES.get(name, "uint8")
        if hasattr(np, native):
            return np.dtype(native)
        try:
            import ml_dtypes
        except ImportError:
            raise Unsupported(f"NumPy has {name} only with the package ml_dtypes") from None
        return np.dtype(getattr(ml_dtypes, native))

    def view(self, memory: Array, tensor: Tensor) -> Array:
        dtype = self.dtype(tensor["dtype"])
        strides = [stride * dtype.itemsize for stride in tensor["strides"]]
        return np.ndarray(tensor["stored_shape"], dtype, memory, 0, strides)

    def as_int64(self, array: Array) -> Array:
        return array.astype(np.int64)

    def checked(self, result: object, out: Array) -> Array:
        if not isinstance(result, np.ndarray | np.generic):
            raise _wrong_kind(result, "a NumPy array")
        _check_description(result, out, result.dtype == np.int64 and out.dtype == np.int32)
        return result

    def is_dense_and_own(self, result: Array, inputs: list[Array]) -> bool:
        return result.flags.c_contiguous and not any(np.may_share_memory(result, array) for array in inputs)

    def store(self, result: Array, out: Array) -> None:
        np.copyto(out, result, "unsafe")


class TorchArrays:
    def __init__(self) -> None:
        import torch

        self.torch = torch

    def dtype(self, name: str) -> Any:
        native = ARRAY_TYPE_NAMES.get(name, "uint8")
        if not hasattr(self.torch, native):
            raise Unsupported(f"PyTorch {self.torch.__version__} has no {native}")
        return getattr(self.torch, native)

    def view(self, memory: Array, tensor: Tensor) -> Array:
        dtype = self.dtype(tensor["dtype"])
        memory = memory[: extent(tensor) * dtype.itemsize]
        if isinstance(memory, np.ndarray):
            flat = self.torch.frombuffer(memory, dtype=dtype)
        else:
            # Through DLPack it starts a storage of its own, as a tensor that a user has made does.
            flat = self.torch.from_dlpack(memory).view(dtype)
        return flat.as_strided(tensor["stored_shape"], tensor["strides"]).detach()

    def as_int64(self, array: Array) -> Array:
        return array.long()

    def checked(self, result: object, out: Array) -> Array:
        if not isinstance(result, self.torch.Tensor):
            raise _wrong_kind(result, "a PyTorch tensor")
        if result.device != out.device:
            raise Mistake(f"the result is on the device {result.device}, but must be on {out.device}")
        _check_description(result, out, result.dtype == self.torch.int64 and out.dtype == self.torch.int32)
        return result.detach()

    def is_dense_and_own(self, result: Array, inputs: list[Array]) -> bool:
        start = result.untyped_storage().data_ptr()
        return result.is_contiguous() and all(start != array.untyped_storage().data_ptr() for array in inputs)

    def store(self, result: Array, out: Array) -> None:
        if result.untyped_storage().data_ptr() == out.untyped_storage().data_ptr():
            result = result.clone()
        out.copy_(result)
