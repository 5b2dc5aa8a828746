"""`--input`: the user's files for a model's inputs."""

from pathlib import Path

import numpy as np

from .._program import UsageError
from .case import one_line


def read_array(file: str) -> np.ndarray:
    try:
        with open(file, "rb") as stream:
            return np.asarray(np.lib.format.read_array(stream))
    except ValueError as error:
        raise UsageError(f"{file} is no .npy file of numbers: {one_line(error)}") from error


def files_by_input(names: list[str], given: list[str]) -> dict[str, str]:
    """A file without a name goes to the first input that has none yet."""
    files: dict[str, str] = {}
    unnamed = []
    for text in given:
        name, _, file = text.partition("=")
        if name in files:
            raise UsageError(f"the input {name!r} is given twice")
        if file and name in names:
            files[name] = file
        elif file and not Path(text).exists():
            raise UsageError(f"the model has no input {name!r} (it has: {', '.join(map(repr, names))})")
        else:
            unnamed.append(text)
    free = [name for name in names if name not in files]
    if len(unnamed) > len(free):
        raise UsageError(f"{len(given)} inputs are given, but the model has {len(names)}")
    return files | dict(zip(free, unnamed, strict=False))
