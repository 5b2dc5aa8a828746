"""One process's share of the cases. All processes compile and judge at once; then they time in turn."""

import argparse
import functools
import json
import shlex
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from threading import Barrier
from typing import Any

import numpy as np
import torch

from .operators import OPERATORS, Function, Tensors, UnsupportedError
from .timing import measure

BACKENDS = ("torch_eager", "torch_compiled")
Result = dict[str, Any]


@dataclass
class Prepared:
    tensors: Tensors = field(default_factory=dict)  # On the host: a whole selection would not fit on the device.
    total_bytes: int = 0
    results: list[Result] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)


def on_device(tensors: Tensors) -> Tensors:
    return {name: tensor.cuda() for name, tensor in tensors.items()}


def judged(options: argparse.Namespace, folder: Path) -> Result:
    command = [options.opsweep, "check", str(folder), "--tolerance", options.tolerance, "--jobs", "1", "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)["results"][0]


def compiled(function: Function) -> Function:
    # Its cache is keyed by code, so each case gets a copy of its own.
    def alone(tensors: Tensors) -> torch.Tensor:
        return function(tensors)

    alone.__code__ = alone.__code__.replace()
    return torch.compile(alone, dynamic=False)


def prepare(options: argparse.Namespace, case_id: str) -> Prepared:
    """Runs the case on opsweep's own inputs, and has opsweep judge the outputs."""
    prepared = Prepared()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            [options.opsweep, "export", case_id, "--dir", name, "--inputs-only", "--seed", str(options.seed)],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        case = json.loads((folder / "cases.json").read_text())["cases"][0]
        prepared.tensors = {key: torch.from_numpy(np.load(folder / path)) for key, path in case["inputs"].items()}
        tensors = on_device(prepared.tensors)
        previous = None
        for backend in BACKENDS:
            try:
                if case["op"] not in OPERATORS:
                    raise UnsupportedError("there is no PyTorch form of this operator")
                function = OPERATORS[case["op"]](case["params"], tensors)
                function = compiled(function) if backend == "torch_compiled" else function
                output = function(tensors).contiguous().cpu().numpy()
            except (UnsupportedError, RuntimeError, NotImplementedError) as error:
                verdict: Result = {"status": "unsupported", "reason": str(error).strip().partition("\n")[0]}
            else:
                if previous is None or not np.array_equal(output, previous[0]):
                    np.save(folder / case["output"], output)
                    previous = (output, judged(options, folder))
                verdict = previous[1]
                prepared.functions[backend] = function
                prepared.total_bytes = output.nbytes + sum(tensor.nbytes for tensor in prepared.tensors.values())
            result = {
                "id": case_id,
                "op": case["op"],
                "params": case["params"],
                **verdict,
                "backend": backend,
                "variant": "",
            }
            if result["status"] != "pass":
                result["repro"] = shlex.join([sys.argv[0], case_id, "--seed", str(options.seed), "--json", "-"])
            prepared.results.append(result)
    tensors.clear()
    torch.cuda.empty_cache()
    return prepared


def work(
    options: argparse.Namespace, waiting: Queue[str | None], all_prepared: Barrier, gpu: AbstractContextManager[bool]
) -> tuple[str, list[Result]]:
    """Gives the device's name, and the results of the cases that it took from `waiting`."""
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # It would miss the f32 bounds.
    torch._dynamo.config.accumulated_recompile_limit = 1 << 20
    try:
        cases = [prepare(options, case_id) for case_id in iter(waiting.get, None)]
    finally:
        all_prepared.wait()
    with gpu:
        for case in cases:
            tensors = on_device(case.tensors)
            for result in case.results:
                if result["status"] == "pass":
                    function = case.functions[result["backend"]]
                    run = functools.partial(function, tensors)
                    result["timing"] = measure(run, case.total_bytes, options.cache, options.samples)
            case.tensors.clear()
        torch.cuda.empty_cache()
    return torch.cuda.get_device_name(), [result for case in cases for result in case.results]
