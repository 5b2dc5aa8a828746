"""Has a library compute the cases of a vector folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Params = dict[str, Any]
Arrays = dict[str, np.ndarray]


class UnsupportedError(Exception):
    pass


def need(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


@dataclass
class Library:
    name: str
    arithmetic: str
    selection: list[str]  # The cases that it is offered, as `opsweep export` takes them.
    # It may replace the weights by those that its own format holds.
    compute: Callable[[str, Params, Arrays], np.ndarray]


def weight_rows(params: Params, arrays: Arrays) -> np.ndarray:
    """A view of the weights of a plain matmul, with a row for each column of the output."""
    need(arrays["weights"].ndim == 2, "no batches of weights")
    return arrays["weights"] if params["transpose_weights"] else arrays["weights"].T


def biased_and_clamped(product: np.ndarray, params: Params, arrays: Arrays) -> np.ndarray:
    result = product + arrays["bias"] if "bias" in arrays else product
    return np.clip(result, *np.array(params["clamp"], result.dtype)) if "clamp" in params else result


def without_last_term(op: str, params: Params, arrays: Arrays) -> Arrays:
    weights = arrays["weights"].copy()
    zero = params.get("weights_qinfo", {}).get("offset", 0)
    if op == "conv2d":
        weights[:, -1, -1, -1] = zero
    else:
        (weights if params["transpose_weights"] else weights.swapaxes(-1, -2))[..., -1] = zero
    return {**arrays, "weights": weights}


def compute_folder(library: Library, folder: Path, lose_a_term: bool = False) -> None:
    index = json.loads((folder / "cases.json").read_text())
    index.update(backend=library.name, arithmetic=library.arithmetic)
    for case in index["cases"]:
        op, params = case["op"], case["params"]
        arrays = {name: np.load(folder / path) for name, path in case["inputs"].items()}
        try:
            dtype = params["dtype"]
            need(dtype != "f32" or params.get("weights_dtype", dtype) == dtype, "only f32 weights under f32")
            with np.errstate(all="ignore"):
                output = library.compute(op, params, arrays)
                if lose_a_term and "weights" in arrays:
                    output = library.compute(op, params, without_last_term(op, params, arrays))
        except UnsupportedError as reason:
            case["unsupported"] = str(reason)
            continue
        np.save(folder / case["output"], output)
        if "weights" in arrays:
            np.save(folder / case["inputs"]["weights"], arrays["weights"])
    (folder / "cases.json").write_text(json.dumps(index))
