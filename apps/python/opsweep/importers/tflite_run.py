"""Runs one layer of a TFLite model in LiteRT's reference kernels, as a model of its own."""

import copy
import multiprocessing
import signal
import time
from multiprocessing.connection import Connection
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import NoMatch, one_line


def indices_of(listed: Any) -> list[int]:
    return [] if listed is None else [int(index) for index in listed]


def model_of_one(model: Any, operator: Any, fed: list[int]) -> bytes:
    ends = {end: indices_of(getattr(operator, end)) for end in ("inputs", "outputs", "intermediates")}
    kept = sorted({index for indices in ends.values() for index in indices} - {-1})
    alone, graph, single = copy.copy(operator), schema.SubGraphT(), schema.ModelT()
    for end, indices in ends.items():
        setattr(alone, end, [kept.index(index) if index >= 0 else -1 for index in indices])
    graph.tensors = [model.subgraphs[0].tensors[index] for index in kept]
    graph.operators, graph.inputs, graph.outputs = [alone], [kept.index(index) for index in fed], alone.outputs
    calls_subgraphs = "Subgraph" in " ".join(dir(operator.builtinOptions) + dir(operator.builtinOptions2))
    single.subgraphs = copy.deepcopy([graph, *(model.subgraphs[1:] if calls_subgraphs else [])])
    single.version, single.operatorCodes, single.buffers = model.version, model.operatorCodes, [schema.BufferT()]
    for tensor in (tensor for subgraph in single.subgraphs for tensor in subgraph.tensors):
        single.buffers.append(model.buffers[tensor.buffer])
        tensor.buffer = len(single.buffers) - 1
    builder = flatbuffers.Builder()
    builder.Finish(single.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_and_send(model: Any, operator: Any, inputs: dict[int, np.ndarray], pipe: tuple[Connection, Connection]) -> None:
    pipe[0].close()
    try:
        interpreter = Interpreter(
            model_content=model_of_one(model, operator, list(inputs)),
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        )
        places = [details["index"] for details in interpreter.get_input_details()]
        for place, array in zip(places, inputs.values(), strict=True):
            interpreter.resize_tensor_input(place, array.shape)
        interpreter.allocate_tensors()
        for place, array in zip(places, inputs.values(), strict=True):
            interpreter.set_tensor(place, array)
        start = time.process_time()
        interpreter.invoke()
        seconds = time.process_time() - start
        pipe[1].send(([interpreter.get_tensor(out["index"]) for out in interpreter.get_output_details()], seconds))
    except (ValueError, RuntimeError) as error:
        pipe[1].send(one_line(error))


def run_layer(model: Any, operator: Any, inputs: dict[int, np.ndarray]) -> tuple[list[np.ndarray], float]:
    """Gives its outputs and its seconds. It has a process to itself, since LiteRT aborts on some layers."""
    context = multiprocessing.get_context("fork")
    pipe = context.Pipe(duplex=False)
    child = context.Process(target=run_and_send, args=(model, operator, inputs, pipe))
    child.start()
    pipe[1].close()
    try:
        answer = pipe[0].recv()
    except EOFError:
        answer = None
    child.join()
    if isinstance(answer, tuple):
        return answer
    raise NoMatch(f"LiteRT cannot run it ({answer or signal.strsignal(abs(child.exitcode or 1))})")
