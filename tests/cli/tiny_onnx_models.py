"""Writes ONNX models with ONNX Runtime's fused and quantized nodes into the folder that is named."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

FOLDER = Path(sys.argv[1])
WIDTH, HEADS, LENGTH = 64, 4, 7
random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(0, 0.3, shape).astype(np.float32)


def codes(*shape):
    return random.integers(0, 256, shape).astype(np.uint8)


class Model:
    def __init__(self, **inputs):
        self.nodes, self.constants, self.ends = [], [], []
        kinds = {name: TensorProto.INT64 if "ids" in name else TensorProto.FLOAT for name in inputs}
        self.inputs = [helper.make_tensor_value_info(name, kinds[name], shape) for name, shape in inputs.items()]

    def name_of(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, kind, *inputs, outputs=1, **attributes):
        domain, _, op = kind.replace("ms.", "com.microsoft.").rpartition(".")
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, list(map(self.name_of, inputs)), names, domain=domain, **attributes))
        return names[0]

    def save(self, name, declared=(), **options):
        read = {name for node in self.nodes for name in node.input}
        ends = [node.output[0] for node in self.nodes if node.output[0] not in read]
        outputs = [helper.make_tensor_value_info(end, TensorProto.FLOAT, None) for end in ends]
        graph = helper.make_graph(self.nodes, name, self.inputs, outputs, self.constants, value_info=declared)
        opsets = [helper.make_opsetid(*entry) for entry in {"": 17, "com.microsoft": 1, "mine": 1}.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), FOLDER / f"{name}.onnx", **options)


def four_bit_product(m, x, columns, *offsets, **attributes):
    weights = codes(columns, 2, 16), floats(columns * 2) / 8, *offsets
    return m.add("ms.MatMulNBits", x, *weights, K=WIDTH, N=columns, bits=4, block_size=32, **attributes)


def decoder():
    cache = ["batch", 2, "past", 16]
    m = Model(input_ids=["batch", LENGTH], past_key=cache, past_value=cache)
    x = m.add("Gather", floats(100, WIDTH), "input_ids")
    angles = np.outer(np.arange(32), 0.3 ** np.arange(8)).astype(np.float32)
    for block, window in enumerate((-1, 4)):
        normed = m.add("SimplifiedLayerNormalization", x, floats(WIDTH), epsilon=1e-6)
        packed = four_bit_product(m, normed, 2 * WIDTH, accuracy_level=4 * block, name=f"/layers.{block}/qkv")
        lengths = np.int32([LENGTH + 2]), np.int32(LENGTH + 3)
        inputs = packed, "", "", "past_key", "past_value", *lengths, np.cos(angles), np.sin(angles)
        heads = {"num_heads": HEADS, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": window}
        mixed = four_bit_product(m, m.add("ms.GroupQueryAttention", *inputs, outputs=3, **heads), WIDTH, codes(WIDTH))
        x = m.add("ms.QuickGelu", m.add("ms.SkipSimplifiedLayerNormalization", mixed, x, floats(WIDTH)), alpha=1.0)
    m.add("ms.RotaryEmbedding", x, np.int64([3]), np.cos(angles), np.sin(angles), interleaved=1)
    m.save("decoder", save_as_external_data=True, location="decoder.data", size_threshold=256)


def encoder():
    m = Model(input_ids=[2, "length"])
    ids = m.add("Cast", "input_ids", to=TensorProto.INT32)
    tables = floats(100, WIDTH), floats(32, WIDTH), "", floats(WIDTH), floats(WIDTH)
    x = m.add("ms.EmbedLayerNormalization", ids, "", *tables, outputs=2)
    y = m.add("ms.Attention", x, floats(WIDTH, 3 * WIDTH), floats(3 * WIDTH), np.int32([5, 3]), num_heads=HEADS)
    y = m.add("ms.MultiHeadAttention", y, x, y, floats(3 * WIDTH), num_heads=HEADS, unidirectional=1)
    y = m.add("ms.SkipLayerNormalization", y, x, floats(WIDTH), floats(WIDTH), floats(WIDTH))
    y = m.add("ms.BiasGelu", m.add("MatMul", y, floats(WIDTH, WIDTH)), floats(WIDTH))
    m.add("ms.FusedMatMul", m.add("ms.FastGelu", y), x, alpha=0.3, transB=1)
    m.save("encoder")


def vision():
    m = Model(image=["batch", 3, 9, 9])
    x = m.add("Relu", m.add("Conv", "image", floats(8, 3, 3, 3), floats(8), pads=[1] * 4))
    y = m.add("LeakyRelu", m.add("Conv", x, floats(8, 1, 3, 3), group=8, pads=[1] * 4), alpha=0.2)
    x = m.add("AveragePool", m.add("Mul", m.add("Add", x, y), m.add("Sigmoid", y)), kernel_shape=[2, 2])
    x = m.add("Gemm", m.add("Flatten", m.add("GlobalAveragePool", x)), floats(5, 8), floats(5), transB=1)
    m.add("Softmax", m.add("Tanh", x))
    m.save("vision")


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"image": 2 * floats(1, 3, 9, 9)} for _ in range(4)]

    def get_next(self):
        return self.left.pop() if self.left else None


def awkward():
    m = Model(x=[2, WIDTH])
    m.add("Relu", m.add("mine.Unknown", "x"))
    declared = m.add("mine.Unknown", "x")
    m.add("Tanh", declared)
    m.add("LayerNormalization", "x", floats(WIDTH), epsilon=-1e-9)
    branches = {
        f"{side}_branch": helper.make_graph(
            [helper.make_node(op, ["x"], [op])], side, [], [onnx.ValueInfoProto(name=op)]
        )
        for side, op in {"then": "Abs", "else": "Exp"}.items()
    }
    m.add("Cos", m.add("If", np.array(False), **branches))
    m.save("awkward", [helper.make_tensor_value_info(declared, TensorProto.FLOAT, [2, WIDTH])])


for write in (decoder, encoder, vision, awkward):
    write()
# Seven bits, since without VNNI ONNX Runtime saturates pairs of products.
NARROW = {"per_channel": True, "reduce_range": True}
FLOAT = {"DefaultTensorType": TensorProto.FLOAT}
quantization.quantize_dynamic(FOLDER / "encoder.onnx", FOLDER / "dynamic.onnx", extra_options=FLOAT, **NARROW)
UNSIGNED = {"activation_type": quantization.QuantType.QUInt8}
quantization.quantize_static(FOLDER / "vision.onnx", FOLDER / "qdq.onnx", Images(), **UNSIGNED, **NARROW)
