"""opsweep's operators as ONNX graphs. Each function adds nodes, and gives the name of the result."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opsweep import Unsupported

OPSET = 23


def need(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Unsupported(otherwise)


class Graph:
    def __init__(self, case: dict[str, Any]) -> None:
        """`case` has all that a kernel can name while it prepares."""
        self.case = case
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def _type_of(self, name: str) -> int:
        dtype = self.case[name + "_dtype"]
        need(isinstance(dtype, np.dtype) and dtype.isbuiltin == 1, f"ONNX Runtime takes no NumPy array of {dtype}")
        return helper.np_dtype_to_tensor_dtype(dtype)

    def constant(self, value: Any, dtype: Any = None) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def tensor(self, name: str) -> str:
        """One of the case's inputs; "" if it is absent."""
        if name + "_shape" not in self.case:
            return ""
        dtype = self._type_of(name)
        if name in self.case:
            return self.constant(self.case[name])
        self.inputs[name] = helper.make_tensor_value_info(name, dtype, self.case[name + "_shape"])
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(kind, inputs, [f"result{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def _scaling(self, name: str) -> tuple[str, str]:
        (scale, offset), dtype = self.case[name + "_qinfo"], self.case[name + "_dtype"]
        need(np.iinfo(dtype).min <= offset <= np.iinfo(dtype).max, "ONNX keeps an offset in the type of its codes")
        return self.constant(scale, np.float32), self.constant(offset, dtype)

    def real(self, name: str) -> str:
        """ONNX Runtime fuses a node between this and `stored` into its 8-bit kernel, where it has one."""
        tensor = self.tensor(name)
        return self.node("DequantizeLinear", tensor, *self._scaling(name)) if self.case[name + "_qinfo"] else tensor

    def real_constant(self, value: float) -> str:
        return self.constant(value, np.float32 if self.case["qinfo"] else self.case["dtype"])

    def stored(self, result: str) -> str:
        if "clamp" in self.case:
            result = self.node("Clip", result, *map(self.real_constant, self.case["clamp"]))
        return self.node("QuantizeLinear", result, *self._scaling("out")) if self.case["out_qinfo"] else result

    def cast_to_output(self, result: str) -> str:
        return self.node("Cast", result, to=self._type_of("out"))

    def need_one_float_type(self, *names: str) -> None:
        types = {self.case.get(name + "_dtype", self.case["dtype"]) for name in ("input", "out", *names)}
        need(len(types) == 1 and not self.case["qinfo"], "this node takes floats of one type")

    def model(self, result: str) -> onnx.ModelProto:
        output = helper.make_tensor_value_info(result, self._type_of("out"), None)
        graph = helper.make_graph(self._nodes, "case", list(self.inputs.values()), [output], self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def softmax(g: Graph, kind: str) -> str:
    need(g.case["beta"] == 1 and not g.case["flatten"], f"{kind} has neither beta nor flatten")
    need(g.case.get("math") != "fixed_point", "ONNX has no integer-only softmax")
    return g.stored(g.node(kind, g.real("input"), axis=g.case["axis"]))


def activation(g: Graph) -> str:
    fn, a, b = g.case["fn"], g.case.get("a", 1), g.case.get("b", 1)
    x = g.real("input")
    plain = {"relu": "Relu", "hard_swish": "HardSwish", "gelu": "Gelu", "logistic": "Sigmoid", "soft_relu": "Softplus"}
    plain |= {name: name.title() for name in ("abs", "sqrt", "identity", "erf", "exp", "tanh")}
    if fn in ("bounded_relu", "lu_bounded_relu"):
        return g.stored(g.node("Clip", x, g.real_constant(0 if fn == "bounded_relu" else b), g.real_constant(a)))
    if fn in ("leaky_relu", "elu"):
        return g.stored(g.node("Elu" if fn == "elu" else "LeakyRelu", x, alpha=a))
    if fn == "gelu_tanh":
        return g.stored(g.node("Gelu", x, approximate="tanh"))
    need(a == b == 1 and (fn in plain or fn == "swish"), f"ONNX has no such {fn}")
    return g.stored(g.node("Mul", x, g.node("Sigmoid", x)) if fn == "swish" else g.node(plain[fn], x))


def reduce(g: Graph) -> str:
    fn, axes, keep = g.case["fn"], g.case["axes"], int(g.case["keep_dims"])
    if fn.startswith("arg"):
        return g.cast_to_output(g.node("Arg" + fn[3:].title(), g.tensor("input"), axis=axes[0], keepdims=keep))
    kind = "Reduce" + fn.title().replace("_", "")
    return g.stored(g.node(kind, g.real("input"), g.constant(axes, np.int64), keepdims=keep))


def four_bit_product(g: Graph) -> str:
    p = g.case
    need("weights" in p and p["weights"].ndim == 2, "MatMulNBits takes one constant matrix")
    need(p["group"] <= 256 and "weight_offsets" not in p, "MatMulNBits takes groups up to 256, and offsets of 4 bits")
    need(p["dtype"] == p["out_dtype"] == np.float32, "the scales of MatMulNBits have the input's type")
    columns = len(p["weights"])
    blocks = g.constant(p["weights"].reshape(columns, -1, p["group"] // 2))
    sizes = {"K": p["shape"][-1], "N": columns, "bits": 4, "block_size": p["group"]}
    inputs = (g.tensor("input"), blocks, g.tensor("weight_scales"), "", "", g.tensor("bias"))
    return g.stored(g.node("MatMulNBits", *inputs, domain="com.microsoft", **sizes))


def matmul(g: Graph) -> str:
    p = g.case
    if str(p["weights_dtype"]) == "uint4":
        return four_bit_product(g)
    if p["qinfo"]:
        need(bool(p["out_qinfo"]) and "bias_shape" not in p and not p["per_channel"], "QLinearMatMul has one scale")
    else:
        g.need_one_float_type("weights", "bias")
    weights = g.real("weights")
    if p["transpose_weights"]:
        *batch, rows, columns = range(len(p["weights_shape"]))
        weights = g.node("Transpose", weights, perm=[*batch, columns, rows])
    product = g.node("MatMul", g.real("input"), weights)
    return g.stored(g.node("Add", product, g.tensor("bias")) if "bias_shape" in p else product)


def over_windows(g: Graph, kind: str, *others: str, **attributes: Any) -> str:
    """ONNX's images have their channels first, so the times include two transposes unless it removes them."""
    top, bottom, left, right = g.case["padding"]
    image = g.node("Transpose", g.real("input"), perm=[0, 3, 1, 2])
    result = g.node(kind, image, *others, strides=g.case["stride"], pads=[top, left, bottom, right], **attributes)
    return g.stored(g.node("Transpose", result, perm=[0, 2, 3, 1]))


def conv2d(g: Graph) -> str:
    g.need_one_float_type("weights", "bias")
    weights = g.node("Transpose", g.tensor("weights"), perm=[0, 3, 1, 2])
    return over_windows(g, "Conv", weights, g.tensor("bias"), dilations=g.case["dilation"], group=g.case["groups"])


def pool2d(g: Graph) -> str:
    if g.case["fn"] == "max":
        return over_windows(g, "MaxPool", kernel_shape=g.case["window"])
    return over_windows(g, "AveragePool", kernel_shape=g.case["window"], count_include_pad=int(g.case["count_padding"]))


def convert(g: Graph) -> str:
    need(not g.case["per_channel"], "ONNX keeps each offset in the type of its codes")
    x = g.real("input")
    return g.stored(g.node("Cast", x, to=onnx.TensorProto.FLOAT)) if g.case["out_qinfo"] else g.cast_to_output(x)


def norm(g: Graph, kind: str) -> str:
    g.need_one_float_type("weights", "bias")
    weights = g.tensor("weights") or g.constant(np.ones(g.case["shape"][g.case["axis"] :], g.case["dtype"]))
    bias = [g.tensor("bias")] if "bias_shape" in g.case else []
    return g.node(kind, g.tensor("input"), weights, *bias, axis=g.case["axis"], epsilon=g.case["epsilon"])


def rope(g: Graph) -> str:
    need(g.case["tables"], "RotaryEmbedding needs tables")
    g.need_one_float_type("cos")
    positions = g.node("Cast", g.tensor("positions"), to=onnx.TensorProto.INT64)
    options = {"interleaved": int(g.case["interleaved"]), "rotary_embedding_dim": g.case["rotary_dim"]}
    return g.node("RotaryEmbedding", g.tensor("input"), g.tensor("cos"), g.tensor("sin"), positions, **options)


def attention(g: Graph) -> str:
    p = g.case
    g.need_one_float_type("keys")
    queries, keys = p["shape"][2], p["keys_shape"][2]
    need(not p["window"] and "lengths_shape" not in p, "Attention has neither a window nor lengths")
    need(p["causal"] != "last" or queries in (1, keys), "Attention's causal mask starts at the first key")
    options = {
        "is_causal": int(p["causal"] == "first" or (p["causal"] == "last" and queries > 1)),
        "softcap": p["softcap"],
    }
    mask = g.tensor("mask")
    if mask and p["mask_shape"][-2:] != (queries, keys):
        mask = g.node("Expand", mask, g.constant([queries, keys], np.int64))
    inputs = (g.tensor("input"), g.tensor("keys"), g.tensor("values"), mask)
    return g.node("Attention", *inputs, **options, **({"scale": p["scale"]} if p["scale"] else {}))


def glu(g: Graph) -> str:
    gate, fn = g.tensor("gate"), g.case["fn"]
    if fn == "swish":
        gate = g.node("Mul", gate, g.node("Sigmoid", gate))
    else:
        gate = (
            g.node("Relu", gate)
            if fn == "relu"
            else g.node("Gelu", gate, approximate="tanh" if fn == "gelu_tanh" else "none")
        )
    return g.node("Mul", gate, g.tensor("input"))


def transpose(g: Graph) -> str:
    rank = len(g.case["shape"])
    return g.node(
        "Transpose", g.tensor("input"), **({"perm": [axis % rank for axis in g.case["axes"]]} if rank else {})
    )


OPERATORS: dict[str, Callable[[Graph], str]] = {
    "softmax": lambda g: softmax(g, "Softmax"),
    "log_softmax": lambda g: softmax(g, "LogSoftmax"),
    "reshape": lambda g: g.node("Reshape", g.tensor("input"), g.constant(g.case["out_shape"], np.int64)),
    "matmul": matmul,
    "conv2d": conv2d,
    "activation": activation,
    "quantize": convert,
    "dequantize": convert,
    "binary": lambda g: g.stored(g.node(g.case["fn"].title(), g.real("input"), g.real("other"))),
    "reduce": reduce,
    "pool2d": pool2d,
    "rms_norm": lambda g: norm(g, "RMSNormalization"),
    "layer_norm": lambda g: norm(g, "LayerNormalization"),
    "rope": rope,
    "attention": attention,
    "glu": glu,
    "cast": lambda g: g.cast_to_output(g.tensor("input")),
    "transpose": transpose,
    "gather": lambda g: g.node("Gather", g.tensor("input"), g.tensor("indices"), axis=g.case["axis"]),
}
