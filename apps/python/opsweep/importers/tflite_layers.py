"""The case that each kind of TFLite layer becomes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType, Padding

from .case import BYTES, FLOATS, Case, joined, need, need_type, same_padding, shape_text

CLAMPS = {
    ActivationFunctionType.NONE: None,
    ActivationFunctionType.RELU: "0:inf",
    ActivationFunctionType.RELU6: "0:6",
    ActivationFunctionType.RELU_N1_TO_1: "-1:1",
}


@dataclass
class Tensor:
    array: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray
    axis: int

    @property
    def qinfo(self) -> str | None:
        """Of the whole tensor. Bytes without a quantization stand for themselves."""
        if self.array.dtype.name not in (*BYTES, "int16"):
            return None
        need(len(self.scales) <= 1, "activations with a scale for each channel")
        if len(self.scales) == 0:
            return "1:0"
        need(0 < self.scales[0] < math.inf, "a scale that is not positive")
        need(self.array.itemsize == 1 or self.offsets[0] == 0, "int16 with an offset")
        return joined(float(self.scales[0]), self.offsets[0])


@dataclass
class Layer:
    inputs: list[Tensor]
    output: Tensor
    options: Any

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def clamp(self) -> str | None:
        fused = getattr(self.options, "fusedActivationFunction", ActivationFunctionType.NONE)
        need(fused in CLAMPS, "a fused activation that is no clamp")
        return CLAMPS[fused]

    def case(self, op: str, types: tuple[str, ...] = (*FLOATS, *BYTES), **params: object) -> Case:
        """From the first input to an output of its type, unless the parameters say otherwise."""
        need_type(self.input.array, types)
        if "out_dtype" not in params:
            need_type(self.output.array, [self.input.array.dtype.name], "output")
        params = {"qinfo": self.input.qinfo, "out_qinfo": self.output.qinfo, **params}
        return Case(op, params, {"input": self.input.array}, self.output.array)

    def need_output_at(self, scale: float, unsigned_offset: int) -> None:
        """Some operators have one valid quantization for each type."""
        dtype = self.output.array.dtype.name
        offset = unsigned_offset - (128 if dtype == "int8" else 0)
        wanted = joined(2.0**-15, 0) if dtype == "int16" else joined(scale, offset)
        need(self.output.qinfo in (None, wanted), "an unusual output quantization")

    def window(self, taps: tuple[int, ...], dilation: tuple[int, int] = (1, 1)) -> dict[str, Any]:
        stride = (self.options.strideH, self.options.strideW)
        sides = zip(self.input.array.shape[1:3], taps, stride, dilation, strict=True)
        padding = [pixels for side in sides for pixels in same_padding(*side)]
        return {
            "stride": joined(*stride),
            "padding": joined(*padding) if self.options.padding == Padding.SAME else None,
        }


def product(layer: Layer, op: str, weights: np.ndarray, **params: Any) -> Case:  # noqa: ANN401
    case = layer.case(op, ("float32", *BYTES), clamp=layer.clamp, **params)
    stored = layer.inputs[1]
    quantized = layer.input.qinfo is not None
    need_type(weights, BYTES if quantized else ["float32"], f"weights for {layer.input.array.dtype.name} input")
    case.inputs["weights"] = weights
    if len(layer.inputs) > 2:
        need_type(layer.inputs[2].array, ["int32" if quantized else "float32"], "bias")
        case.inputs["bias"] = layer.inputs[2].array.ravel()
    if len(stored.scales) > 1:
        need(len(stored.scales) == case.output.shape[-1], "scales that are not the output channels'")
        need(len(set(stored.offsets)) == 1, "weights with an offset for each channel")
        case.inputs["weight_scales"] = stored.scales
        case.params["weights_qinfo"] = joined(1, stored.offsets[0])
    else:
        case.params["weights_qinfo"] = stored.qinfo
    return case


def convolution(layer: Layer, depthwise: bool) -> Case:
    weights = layer.inputs[1].array
    if depthwise:
        weights = weights.transpose(3, 1, 2, 0)
    dilation = (layer.options.dilationHFactor, layer.options.dilationWFactor)
    groups = layer.input.array.shape[3] // weights.shape[3]
    window = layer.window(weights.shape[1:3], dilation)
    return product(layer, "conv2d", weights, dilation=joined(*dilation), groups=groups, **window)


def fully_connected(layer: Layer) -> Case:
    need(not getattr(layer.options, "weightsFormat", 0), "shuffled weights")
    weights = layer.inputs[1].array
    case = product(layer, "matmul", weights, transpose_weights=True, rounding="single")
    case.inputs["input"] = layer.input.array.reshape(-1, weights.shape[1])
    case.output = case.output.reshape(-1, weights.shape[0])
    return case


def batch_matmul(layer: Layer) -> Case:
    need(not getattr(layer.options, "adjX", False), "a transposed first operand")
    left, right = layer.input.array, layer.inputs[1].array
    shared = right.ndim <= left.ndim and math.prod(right.shape[:-2]) == 1
    need(shared or left.shape[:-2] == right.shape[:-2], "batches that broadcast")
    return product(layer, "matmul", right, transpose_weights=bool(getattr(layer.options, "adjY", False)))


def pool(layer: Layer, fn: str) -> Case:
    taps = (layer.options.filterHeight, layer.options.filterWidth)
    return layer.case("pool2d", fn=fn, window=joined(*taps), clamp=layer.clamp, **layer.window(taps))


def binary(layer: Layer, fn: str) -> Case:
    other = layer.inputs[1]
    case = layer.case("binary", fn=fn, clamp=layer.clamp, other_qinfo=other.qinfo)
    need_type(other.array, [layer.input.array.dtype.name], "second input")
    case.inputs["other"] = other.array
    return case


def softmax(layer: Layer) -> Case:
    layer.need_output_at(1 / 256, 0)
    need(layer.options.beta > 0, "a beta that is not positive")
    return layer.case("softmax", beta=layer.options.beta, math="fixed_point" if layer.input.qinfo else None)


def log_softmax(layer: Layer) -> Case:
    layer.need_output_at(1 / 16, 255)
    return layer.case("log_softmax")


def activation(layer: Layer, fn: str, a: float | None = None, b: float | None = None) -> Case:
    need(not getattr(layer.options, "approximate", False), "the tanh approximation")
    if fn == "logistic":
        layer.need_output_at(1 / 256, 0)
    if fn == "tanh":
        layer.need_output_at(1 / 128, 128)
    return layer.case("activation", (*FLOATS, *BYTES, "int16"), fn=fn, a=getattr(layer.options, "alpha", a), b=b)


def reduce(layer: Layer, fn: str) -> Case:
    rank = layer.input.array.ndim
    need(rank > 0 and layer.inputs[1].array.size > 0, "no axis")
    axes = joined(*sorted({int(axis) % rank for axis in layer.inputs[1].array.ravel()}))
    types = (*FLOATS, *BYTES) if fn in ("mean", "prod") else (*FLOATS, *BYTES, "int32")
    if not fn.startswith("arg"):
        return layer.case("reduce", types, fn=fn, axes=axes, keep_dims=layer.output.array.ndim == rank)
    case = layer.case("reduce", types, fn=fn, axes=axes, out_dtype=None)
    case.output = case.output.astype(np.int32)
    return case


def reshape(layer: Layer) -> Case:
    params = {"qinfo": layer.input.qinfo, "out_shape": shape_text(layer.output.array)}
    return Case("reshape", dict(params), {"input": layer.input.array}, layer.output.array)


def conversion(layer: Layer, op: str) -> Case:
    """quantize or dequantize."""
    codes = layer.output if op == "quantize" else layer.input
    need_type(codes.array, (*BYTES, "int16"), "codes")
    if op == "quantize":
        need_type(layer.input.array, (*FLOATS, *BYTES))
    case = Case(op, {"out_dtype": layer.output.array.dtype.name}, {"input": layer.input.array}, layer.output.array)
    per_channel = len(codes.scales) > 1
    for key, tensor in (("qinfo", layer.input), ("out_qinfo", layer.output)):
        case.params[key] = None if per_channel and tensor is codes else tensor.qinfo
    if per_channel:
        case.params["axis"] = codes.axis
        case.inputs |= {"scales": codes.scales, "offsets": codes.offsets}
    return case


CONVERTERS: dict[str, Callable[[Layer], Case]] = {
    "CONV_2D": partial(convolution, depthwise=False),
    "DEPTHWISE_CONV_2D": partial(convolution, depthwise=True),
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "AVERAGE_POOL_2D": partial(pool, fn="average"),
    "MAX_POOL_2D": partial(pool, fn="max"),
    **{fn.upper(): partial(binary, fn=fn) for fn in ("add", "sub", "mul")},
    "SOFTMAX": softmax,
    "LOG_SOFTMAX": log_softmax,
    **{
        fn.upper(): partial(activation, fn=fn)
        for fn in ("relu", "leaky_relu", "hard_swish", "gelu", "logistic", "tanh", "elu", "abs", "square", "sqrt")
    },
    "RELU6": partial(activation, fn="bounded_relu", a=6),
    "RELU_0_TO_1": partial(activation, fn="bounded_relu", a=1),
    "RELU_N1_TO_1": partial(activation, fn="lu_bounded_relu", a=1, b=-1),
    "NEG": partial(activation, fn="linear", a=-1),
    **{fn.upper(): partial(reduce, fn=fn) for fn in ("mean", "sum")},
    **{f"REDUCE_{fn.upper()}": partial(reduce, fn=fn) for fn in ("max", "min", "prod")},
    "ARG_MAX": partial(reduce, fn="argmax"),
    "ARG_MIN": partial(reduce, fn="argmin"),
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), reshape),
    **{op.upper(): partial(conversion, op=op) for op in ("quantize", "dequantize")},
}
