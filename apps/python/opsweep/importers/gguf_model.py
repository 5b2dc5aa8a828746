"""Runs a prompt and one decode step of a GGUF model, and keeps each node."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from .._program import UsageError
from .blocks import Blocks
from .folder import Folder
from .ggml_nodes import cases_of
from .llama import Llama, Node

DEFAULT_PROMPT = "A kernel can be fast and still be wrong, so the first thing to find out about a new one is whether"
SEEDED_TOKENS = 21


class Recorder:
    def __init__(self, folder: Folder, blocks: Blocks) -> None:
        self.folder, self.blocks = folder, blocks
        self.start("prompt")

    def start(self, phase: str) -> None:
        self.phase, self.count = phase, 0
        self.block: int | None = None

    def add(self, node: Node, seconds: float) -> None:
        self.count += 1
        name, weights = node.output.name, [source.name for source in node.sources.values() if source.is_weight]
        if number := re.search(r"-(\d+)\b", name) or re.search(r"\bblk\.(\d+)\.", " ".join(weights)):
            self.block = int(number[1])
        elif weights or not re.match(r"node_\d|cache_| |$", name):  # A node without a name is in its forerunner's.
            self.block = None
        if self.blocks.keeps(self.block):
            words = [self.phase, f"{self.count:04}", node.op.lower(), *weights[:1]]
            self.folder.add("_".join(words).removesuffix(".weight"), name, node.op, partial(cases_of, node), seconds)


def tokens_of(llama: Llama, prompt: str | None, seed: int) -> list[int]:
    if llama.library.llama_vocab_type(llama.vocabulary) != 0:
        if tokens := llama.tokenize(DEFAULT_PROMPT if prompt is None else prompt):
            return tokens
        raise UsageError("--prompt is empty")
    if prompt is not None:
        raise UsageError(f"{llama.path} has no tokenizer for --prompt; without that flag, it gets seeded tokens")
    choices = llama.library.llama_vocab_n_tokens(llama.vocabulary)
    return list(np.random.default_rng(seed).integers(0, choices, SEEDED_TOKENS).tolist())


def add_nodes(folder: Folder, path: Path, prompt: str | None, seed: int, blocks: Blocks) -> None:
    llama, recorder = Llama(path), Recorder(folder, blocks)
    library = llama.library
    folder.model = {
        "name": llama.metadata("general.name") or path.stem,
        "file": path.name,
        "runtime": f"ggml {library.ggml_version().decode()}",
    }
    folder.about["backend"] = {"name": "llama.cpp", "device": "CPU", "driver": folder.model["runtime"]}
    tokens = tokens_of(llama, prompt, seed)
    llama.watch(len(tokens) + 1, recorder.add)
    decodes = library.llama_model_has_decoder(llama.model) and library.keeps_a_cache()
    encodes = library.llama_model_has_encoder(llama.model) or not decodes
    following = llama.run(tokens, encodes)
    if decodes:
        recorder.start("decode")
        llama.run([max(library.llama_model_decoder_start_token(llama.model), 0) if encodes else following], False)
