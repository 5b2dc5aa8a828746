"""llama.cpp's library, through llama_bridge.c."""

import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from .._program import UsageError
from .case import need, one_line

PLAIN_TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i32": np.int32, "i64": np.int64}
NodeVisitor = ctypes.CFUNCTYPE(None, c_void_p, c_double)
SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "logged_errors": (c_char_p, []),
    "describe": (None, [c_void_p, c_void_p]),
    "run_again": (c_bool, [c_void_p, c_void_p, c_void_p]),
    "load_model": (c_void_p, [c_char_p]),
    "start_context": (c_bool, [c_int32, NodeVisitor]),
    "run_tokens": (c_int32, [c_void_p, c_int32, c_bool]),
    "keeps_a_cache": (c_bool, []),
    "ggml_version": (c_char_p, []),
    "llama_model_get_vocab": (c_void_p, [c_void_p]),
    "llama_model_has_encoder": (c_bool, [c_void_p]),
    "llama_model_has_decoder": (c_bool, [c_void_p]),
    "llama_model_decoder_start_token": (c_int32, [c_void_p]),
    "llama_model_meta_val_str": (c_int32, [c_void_p, c_char_p, c_char_p, c_size_t]),
    "llama_vocab_type": (c_int32, [c_void_p]),
    "llama_vocab_n_tokens": (c_int32, [c_void_p]),
    "llama_tokenize": (c_int32, [c_void_p, c_char_p, c_int32, c_void_p, c_int32, c_bool, c_bool]),
}


class Description(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "type", "op")),
        ("op_params", POINTER(c_int32 * 16)),
        ("data", c_void_p),
        ("sources", POINTER(c_void_p)),
        *((name, c_int64) for name in ("source_slots", "bytes", "block_elements", "block_bytes", "is_weight")),
        ("shape", c_int64 * 4),
        ("strides", c_int64 * 4),
    )


@dataclass
class Tensor:
    name: str
    type: str
    array: np.ndarray  # Of four dimensions. A block format has the bytes of each row along the last.
    is_weight: bool


@dataclass
class Node:
    op: str
    sources: dict[int, Tensor]
    output: Tensor
    integers: np.ndarray  # ggml keeps parameters of both kinds in one array.
    floats: np.ndarray
    run_again: Callable[[np.ndarray], np.ndarray]


def installation() -> Path:
    named = os.environ.get("OPSWEEP_LLAMA")
    places: list[str | None] = [named] if named else [os.environ.get("CONDA_PREFIX"), sys.prefix, "/usr/local", "/usr"]
    for place in filter(None, places):
        if Path(place, "include/llama.h").is_file():
            return Path(place).resolve()
    raise UsageError(
        f"a GGUF model needs llama.cpp, but there is no include/llama.h in {', '.join(filter(None, places))}; "
        "install it, for instance from conda-forge, and set OPSWEEP_LLAMA to its prefix"
    )


def build_bridge() -> ctypes.CDLL:
    prefix = installation()
    with tempfile.TemporaryDirectory() as scratch:
        built = f"{scratch}/bridge.so"
        command = ["cc", "-shared", "-fPIC", "-O1", str(Path(__file__).with_name("llama_bridge.c")), "-o", built]
        for folder in (prefix / "lib", prefix / "lib64"):
            command += [f"-L{folder}", "-Xlinker", f"-rpath={folder}"]
        command += [f"-I{prefix}/include", "-lllama", "-lggml", "-lggml-base"]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
        except FileNotFoundError as error:
            raise UsageError("a GGUF model needs a C compiler, and there is no `cc`") from error
        except subprocess.CalledProcessError as error:
            raise UsageError(f"{error.stderr}the llama.cpp in {prefix} does not fit; b9222 is known to") from error
        library = ctypes.CDLL(built)
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def tensor_of(about: Description) -> Tensor:
    """A copy with the same strides, since ggml reuses its memory. Weights stay where they are."""
    memory = np.ctypeslib.as_array((ctypes.c_uint8 * about.bytes).from_address(about.data or 0))
    kind, shape, strides = about.type.decode().lower(), list(about.shape), list(about.strides)
    if kind not in PLAIN_TYPES:
        shape[-1], strides[-1] = shape[-1] // about.block_elements * about.block_bytes, 1
    dtype = PLAIN_TYPES.get(kind, np.uint8)
    array: np.ndarray = np.ndarray(shape, dtype, memory if about.is_weight else memory.copy(), strides=strides)
    return Tensor(about.name.decode(errors="replace"), kind, array, bool(about.is_weight))


class Llama:
    """One model, on one thread of the CPU."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.library = build_bridge()
        self.model = self.library.load_model(os.fsencode(path))
        self.require(self.model, "load")
        self.vocabulary = self.library.llama_model_get_vocab(self.model)
        self.sources: dict[int, Tensor] = {}
        self.failure: Exception | None = None

    def require(self, condition: object, verb: str) -> None:
        if not condition:
            log = one_line(self.library.logged_errors().decode(errors="replace"))
            raise UsageError(f"llama.cpp cannot {verb} {self.path}: {log}")

    def metadata(self, key: str) -> str:
        text = ctypes.create_string_buffer(256)
        self.library.llama_model_meta_val_str(self.model, key.encode(), text, len(text))
        return text.value.decode(errors="replace")

    def tokenize(self, text: str) -> list[int]:
        data = os.fsencode(text)
        tokens = (c_int32 * (3 * len(data) + 16))()
        count = self.library.llama_tokenize(self.vocabulary, data, len(data), tokens, len(tokens), True, True)
        self.require(count >= 0, "read the prompt for")
        return tokens[:count]

    def describe(self, address: int) -> Description:
        about = Description()
        self.library.describe(address, ctypes.byref(about))
        return about

    def node_at(self, address: int) -> Node:
        about = self.describe(address)
        output, integers = tensor_of(about), np.array(about.op_params.contents, np.int32)

        def run_again(array: np.ndarray) -> np.ndarray:
            need(output.array.flags.c_contiguous, "an output with gaps")
            given, result = np.ascontiguousarray(array, output.array.dtype), np.empty_like(output.array)
            need(self.library.run_again(address, given.ctypes.data, result.ctypes.data), "ggml cannot repeat it")
            return result

        return Node(about.op.decode(), self.sources, output, integers, integers.view(np.float32), run_again)

    def watch(self, tokens: int, visit: Callable[[Node, float], None]) -> None:
        """Makes room for that many tokens. `visit` gets each node after it has run, with its seconds."""

        def on_node(address: int, seconds: float) -> None:
            try:
                if seconds < 0:  # Its output may take the place of a source.
                    about = self.describe(address)
                    slots = enumerate(about.sources[: about.source_slots])
                    self.sources = {slot: tensor_of(self.describe(source)) for slot, source in slots if source}
                elif not self.failure:
                    visit(self.node_at(address), seconds)
            except Exception as error:  # It cannot pass through C.
                self.failure = error

        self.visitor = NodeVisitor(on_node)
        self.require(self.library.start_context(tokens, self.visitor), "run")

    def run(self, tokens: list[int], encode: bool) -> int:
        """Gives the likeliest next token."""
        following: int = self.library.run_tokens((c_int32 * len(tokens))(*tokens), len(tokens), encode)
        if self.failure:
            raise self.failure
        self.require(following >= 0, "run")
        return following
