"""ONNX Runtime's CPU kernels. Each case becomes a small graph, with its constants as initializers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, InvalidGraph, RuntimeException
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import opsweep

from ._onnx_graphs import OPERATORS, Graph


def _kernel_from(build: Callable[[Graph], str]) -> Callable[..., Any]:
    def default(**case: Any) -> Callable[..., np.ndarray]:
        graph = Graph(case)
        model = graph.model(build(graph))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = case["threads"]
        options.log_severity_level = 4
        options.add_session_config_entry("session.qdqisint8allowed", "1")  # Otherwise it converts int8 to uint8.
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except (NoKernel, InvalidGraph) as error:
            raise opsweep.Unsupported(str(error)) from None

        def call(**arrays: np.ndarray) -> np.ndarray:
            try:
                return session.run(None, {name: arrays[name] for name in graph.inputs})[0]
            except (InvalidArgument, RuntimeException) as error:  # An index or a position out of range.
                raise opsweep.Unsupported(str(error)) from None

        return call

    return default


for _op, _build in OPERATORS.items():
    opsweep.kernel(_op, prepares=True)(_kernel_from(_build))
