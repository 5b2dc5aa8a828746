"""Saves tensors of the types that NumPy lacks, and what gguf and ml_dtypes say that they hold, into a folder."""

import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

FOLDER = Path(sys.argv[1])
RANDOM = np.random.default_rng(0)
# Where each format keeps its f16 scales.
SCALES = {"q8_0": [0], "q4_0": [0], "q5_0": [0], "mxfp4": [], "q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208]}
FLOATS = {"bf16": ml_dtypes.bfloat16, "f8_e4m3": ml_dtypes.float8_e4m3fn, "f8_e5m2": ml_dtypes.float8_e5m2}


def save_blocks(name, scales):
    """Random bytes reach every code at every place, under scales that are negative and subnormal too."""
    kind = gguf.GGMLQuantizationType[name.upper()]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = RANDOM.integers(0, 256, (512 * 512 // elements, size), np.uint8)
    for place in scales:
        blocks[:, place + 1] &= 0xBF  # Finite.
    if name == "mxfp4":
        blocks[:, 0] = RANDOM.integers(10, 240, len(blocks))
    rows = blocks.reshape(512, -1)
    np.save(FOLDER / f"{name}.npy", rows)
    np.save(FOLDER / f"{name}_values.npy", gguf.quants.dequantize(rows, kind))


def save_floats(name, dtype):
    """Every code; then float32 values at, and on both sides of, each point halfway between two codes."""
    size = np.dtype(dtype).itemsize
    bits = np.arange(256**size).astype(f"u{size}")
    values = bits.view(dtype).astype(np.float32)
    np.save(FOLDER / f"{name}_bits.npy", bits)
    np.save(FOLDER / f"{name}.npy", bits.view(dtype))
    np.save(FOLDER / f"{name}_values.npy", values)
    finite = np.unique(values[np.isfinite(values)]).astype(np.float64)
    beyond = 2 * finite[-1] - finite[-2]
    steps = np.concatenate([[-beyond], finite, [beyond]])
    halves = ((steps[1:] + steps[:-1]) / 2).astype(np.float32)
    wide = np.concatenate([values, halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf)])
    np.save(FOLDER / f"{name}_wide.npy", wide)
    np.save(FOLDER / f"{name}_rounded.npy", wide.astype(dtype).astype(np.float32))


with np.errstate(all="ignore"):
    for entry in SCALES.items():
        save_blocks(*entry)
    for entry in FLOATS.items():
        save_floats(*entry)
