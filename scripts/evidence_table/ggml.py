"""ggml's products on the CPU, through the shared libraries in the folder that GGML_LIBRARIES names."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .folders import Arrays, Library, Params, biased_and_clamped, need, weight_rows

F32, F16, Q8_0, BF16 = 0, 1, 8, 30
FOLDER = Path(os.environ["GGML_LIBRARIES"])
BASE = ctypes.CDLL(str(FOLDER / "libggml-base.so"), ctypes.RTLD_GLOBAL)
CPU = ctypes.CDLL(str(FOLDER / "libggml-cpu.so"))


class Arena(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


def call(name: str, *arguments: Any) -> c_void_p:  # noqa: ANN401
    function = getattr(CPU, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def product(kind: int, _: str, p: Params, t: Arrays) -> np.ndarray:
    rows = weight_rows(p, t)
    columns, depth = rows.shape
    stored = np.ascontiguousarray(rows)
    if kind == F16:
        stored = stored.astype(np.float16)
    elif kind == BF16:
        bits = stored.view(np.uint32)
        stored = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    elif kind == Q8_0:
        need(depth % 32 == 0, "whole blocks of 32")
        largest = np.abs(stored).reshape(columns, -1, 32).max(2, keepdims=True)
        scales = np.exp2(np.ceil(np.log2(largest.clip(1e-5) / 127))).astype(np.float16)
        codes = np.rint(stored.reshape(columns, -1, 32) / scales).astype(np.int8)
        rows[...] = (codes * scales.astype(np.float32)).reshape(rows.shape)
        stored = np.concatenate([scales.view(np.int8), codes], 2)

    x = np.ascontiguousarray(t["input"])
    result = np.empty((*x.shape[:-1], columns), np.float32)
    context = call("ggml_init", Arena(2**24 + 3 * x.nbytes + stored.nbytes + result.nbytes, None, False))

    def tensor(of_kind: int, array: np.ndarray, count: int) -> c_void_p:
        made = call("ggml_new_tensor_2d", context, c_int(of_kind), c_int64(depth), c_int64(count))
        ctypes.memmove(call("ggml_get_data", made), array.ctypes.data, array.nbytes)
        return made

    output = call("ggml_mul_mat", context, tensor(kind, stored, columns), tensor(F32, x, x.size // depth))
    graph = call("ggml_new_graph", context)
    call("ggml_build_forward_expand", graph, output)
    call("ggml_graph_compute_with_ctx", context, graph, c_int(1))
    ctypes.memmove(result.ctypes.data, call("ggml_get_data", output), result.nbytes)
    call("ggml_free", context)
    return biased_and_clamped(result, p, t)


call("ggml_cpu_init")
BASE.ggml_version.restype = c_char_p
NAME = f"ggml {BASE.ggml_version().decode()}"
MATMULS = ["matmul", "--where", "dtype=f32"]
LIBRARIES = [
    Library(f"{NAME}, f16", "operands=f16", MATMULS, partial(product, F16)),
    Library(f"{NAME}, bf16", "operands=bf16", MATMULS, partial(product, BF16)),
    Library(f"{NAME}, Q8_0", "operands=int8:32", MATMULS, partial(product, Q8_0)),
]
