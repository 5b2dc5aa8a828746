"""Writes small TFLite models into a folder. It runs in the environment of scripts/import-vectors."""

import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

RANDOM = np.random.default_rng(0)
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
FUSED = schema.ActivationFunctionType


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


class Model:
    """Quantizations are given as for uint8, and move or drop out with the type."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[0], outputs=[])
        self.model = table("Model", version=3, subgraphs=[self.graph], buffers=[table("Buffer")], operatorCodes=[])

    def tensor(self, shape, scales=(0.043,), offset=120, dtype=None, data=None, axis=0):
        dtype = dtype or self.dtype
        name = f"t{len(self.graph.tensors)}"
        made = table("Tensor", name=name, shape=list(shape), type=getattr(schema.TensorType, dtype.upper()))
        if dtype != "float32" and len(scales):
            offsets = [offset - (128 if dtype == "int8" else 0)] * len(scales)
            made.quantization = table(
                "QuantizationParameters", scale=list(scales), zeroPoint=offsets, quantizedDimension=axis
            )
        if data is not None:
            made.buffer = len(self.model.buffers)
            self.model.buffers.append(table("Buffer", data=np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)))
        self.graph.tensors.append(made)
        return len(self.graph.tensors) - 1

    def integers(self, *values):
        return self.tensor([len(values)], (), dtype="int32", data=values)

    def weights_and_bias(self, shape, axis=0, per_channel=True):
        channels = shape[axis]
        if self.dtype == "float32":
            return [self.tensor(s, data=RANDOM.uniform(-1, 1, s)) for s in (shape, [channels])]
        unsigned = self.dtype == "uint8"
        scales = RANDOM.uniform(0.001, 0.003, channels if per_channel and not unsigned else 1).astype(np.float32)
        codes = RANDOM.integers(-127, 128, shape) + (128 if unsigned else 0)
        return [
            self.tensor(shape, scales, 133 if unsigned else 128, data=codes, axis=axis),
            self.tensor([channels], scales * 0.043, 0, "int32", RANDOM.integers(-9000, 9000, channels)),
        ]

    def layer(self, kind, inputs, output, options=None, **fields):
        code = getattr(schema.BuiltinOperator, kind)
        operator = table("Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=[output])
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = table(f"{options}Options", **fields)
        self.model.operatorCodes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        self.graph.operators.append(operator)
        self.graph.outputs.append(output)
        return output

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())


def products(m, x):
    strides = {"strideH": 2, "strideW": 1}
    for shape, padding, output in (([6, 3, 2, 4], SAME, [2, 4, 9, 6]), ([6, 3, 2, 2], VALID, [2, 3, 7, 6])):
        options = {"padding": padding, "dilationWFactor": 2, "fusedActivationFunction": FUSED.RELU6, **strides}
        m.layer("CONV_2D", [x, *m.weights_and_bias(shape)], m.tensor(output), "Conv2D", **options)
    for multiplier in (1, 2):
        inputs = [x, *m.weights_and_bias([1, 3, 3, 4 * multiplier], axis=3)]
        output = m.tensor([2, 4, 9, 4 * multiplier])
        m.layer("DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", depthMultiplier=multiplier, **strides)
    for per_channel in (False, True):
        inputs = [x, *m.weights_and_bias([500, 4], per_channel=per_channel)]
        m.layer("FULLY_CONNECTED", inputs, m.tensor([144, 500]), "FullyConnected", fusedActivationFunction=FUSED.RELU)
    if m.dtype != "uint8":
        m.layer("BATCH_MATMUL", [x, x], m.tensor([2, 8, 9, 9], [0.3]), "BatchMatMul", adjY=True)


def others(m, x):
    shape = m.graph.tensors[x].shape
    window = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 2, "padding": SAME}
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        m.layer(kind, [x], m.tensor([2, 4, 5, 4]), "Pool2D", fusedActivationFunction=FUSED.RELU_N1_TO_1, **window)
    means = m.layer("MEAN", [x, m.integers(1, -2)], m.tensor([2, 1, 1, 4], [0.01]), "Reducer", keepDims=True)
    for kind in ("Add", "Sub", "Mul"):
        m.layer(kind.upper(), [x, means], m.tensor(shape, [0.07], 100), kind)
    m.layer("REDUCE_MAX", [x, m.integers(2)], m.tensor([2, 8, 4]), "Reducer")
    indices = m.tensor([2, 8, 9], (), dtype="int64")
    m.layer("ARG_MAX", [x, m.integers(3)], indices, "ArgMax", outputType=schema.TensorType.INT64)
    for kind in ("RELU", "RELU6", "HARD_SWISH"):
        m.layer(kind, [x], m.tensor(shape))
    m.layer("LEAKY_RELU", [x], m.tensor(shape), "LeakyRelu", alpha=0.2)
    m.layer("LOGISTIC", [x], m.tensor(shape, [1 / 256], 0))
    m.layer("TANH", [x], m.tensor(shape, [1 / 128], 128))
    m.layer("SOFTMAX", [x], m.tensor(shape, [1 / 256], 0), "Softmax", beta=0.5)
    m.layer("LOG_SOFTMAX", [x], m.tensor(shape, [1 / 16], 255))
    m.layer("RESHAPE", [x, m.integers(16, 36)], m.tensor([16, 36]))
    codes = m.layer("QUANTIZE", [x], m.tensor(shape, [0.011], 131, "int8"))
    m.layer("DEQUANTIZE", [codes], m.tensor(shape, dtype="float32"))
    for _ in range(2):
        m.layer("CONCATENATION", [x, x], m.tensor([4, 8, 9, 4]), "Concatenation")


for dtype in ("float32", "int8", "uint8"):
    model = Model(dtype)
    image = model.tensor([2, 8, 9, 4])
    products(model, image)
    others(model, image)
    model.save(Path(sys.argv[1]) / f"{dtype}.tflite")
