"""PyTorch's products on an NVIDIA GPU, which are cuBLAS's and cuDNN's; and NNPACK's transforms, on the CPU."""

from functools import partial

import numpy as np
import torch

from .folders import Arrays, Library, Params, biased_and_clamped, need


def product(dtype: torch.dtype, tf32: bool, f16_sums: bool, op: str, p: Params, t: Arrays) -> np.ndarray:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cuda.matmul.allow_fp16_accumulation = f16_sums
    # By default, a split sum may keep its parts in the tensors' type.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = f16_sums
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    x, w = (torch.from_numpy(t[name]).cuda().to(dtype) for name in ("input", "weights"))
    if op == "matmul":
        result = x @ (w.mT if p["transpose_weights"] else w)
    else:
        top, bottom, left, right = p["padding"]
        image = torch.nn.functional.pad(x.permute(0, 3, 1, 2), (left, right, top, bottom))
        result = torch.conv2d(image, w.permute(0, 3, 1, 2), None, p["stride"], 0, p["dilation"], p["groups"])
        result = result.permute(0, 2, 3, 1)
    return biased_and_clamped(result.float().cpu().numpy(), p, t)


def transformed(_: str, p: Params, t: Arrays) -> np.ndarray:
    """Winograd's F(6x6, 3x3), or an FFT for a larger kernel."""
    sides = t["weights"].shape[1:3]
    need(p["stride"] == p["dilation"] == [1, 1] and p["groups"] == 1 and max(sides) <= 16, "no transform for it")
    need(torch._nnpack_available(), "no NNPACK")
    x, w = (torch.from_numpy(t[name]).permute(0, 3, 1, 2).contiguous() for name in ("input", "weights"))
    top, bottom, left, right = p["padding"]
    result = torch._nnpack_spatial_convolution(torch.nn.functional.pad(x, (left, right, top, bottom)), w, None, [0, 0])
    return biased_and_clamped(result.permute(0, 2, 3, 1).numpy(), p, t)


NAME = f"PyTorch {torch.__version__}"
MATMULS = ["matmul", "--where", "dtype=f32"]
CONVOLUTIONS = ["conv2d", "--where", "dtype=f32"]
LIBRARIES = [
    Library(f"{NAME}, f32", "default", MATMULS, partial(product, torch.float32, False, False)),
    Library(f"{NAME}, TF32", "operands=tf32", MATMULS, partial(product, torch.float32, True, False)),
    Library(f"{NAME}, f16", "operands=f16,steps=f16", MATMULS, partial(product, torch.float16, False, False)),
    Library(f"{NAME}, bf16", "operands=bf16,steps=bf16", MATMULS, partial(product, torch.bfloat16, False, False)),
    Library(f"{NAME}, f16 sums", "operands=f16,sums=f16", MATMULS, partial(product, torch.float16, False, True)),
    Library(f"{NAME}, cuDNN TF32", "operands=tf32", CONVOLUTIONS, partial(product, torch.float32, True, False)),
    Library(f"{NAME}, NNPACK", "sums=transformed", CONVOLUTIONS, transformed),
]
