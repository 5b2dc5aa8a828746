"""Writes GGUF models of several architectures, with random weights, into the folder that is named."""

import sys
from pathlib import Path

import gguf
import numpy as np

WIDTH, HEADS, HEAD, HIDDEN, TOKENS, BLOCKS, EXPERTS = 64, 4, 16, 96, 120, 3, 4
KV = 2 * HEAD
Type = gguf.GGMLQuantizationType
ATTENTION = {"attn_q": (WIDTH, WIDTH), "attn_k": (KV, WIDTH), "attn_v": (KV, WIDTH), "attn_output": (WIDTH, WIDTH)}
GATED = {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
PLAIN = {"attn_qkv": (3 * WIDTH, WIDTH), "attn_output": (WIDTH, WIDTH)} | {k: GATED[k] for k in ("ffn_up", "ffn_down")}
ROUTED = {"ffn_gate_inp": (EXPERTS, WIDTH)} | {f"{name}_exps": (EXPERTS, *shape) for name, shape in GATED.items()}


def norms(*names):
    return dict.fromkeys(names, (WIDTH,))


def write(file, architecture, kind, outer, block, biased=False, **keys):
    writer = gguf.GGUFWriter(Path(sys.argv[1], f"{file}.gguf"), architecture)
    writer.add_name(f"Tiny {file}")
    writer.add_tokenizer_model("none")
    sizes = {"context_length": 64, "embedding_length": WIDTH, "block_count": BLOCKS, "feed_forward_length": HIDDEN}
    sizes |= {"head_count": HEADS, "head_count_kv": HEADS if biased else 2, "vocab_size": TOKENS}
    for key, value in (sizes | {"layer_norm_rms_eps": 1e-5, "layer_norm_eps": 1e-5} | keys).items():
        getattr(writer, f"add_{key}")(value)
    shapes = {"token_embd": (TOKENS, WIDTH), **outer}
    shapes |= {f"blk.{number}.{name}": shape for number in range(BLOCKS) for name, shape in block.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        stored = kind if len(shape) > 1 and not name.endswith(("_inp", "types")) else Type.F32
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, stored), raw_dtype=stored)
        if biased and not name.endswith(("embd", "types")):
            writer.add_tensor(f"{name}.bias", random.normal(0, 0.2, shape[0]).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


LAST, BEFORE, POSITIONS = norms("output_norm"), norms("attn_norm", "ffn_norm"), {"position_embd": (64, WIDTH)}
write("llama", "llama", Type.Q4_0, LAST, BEFORE | ATTENTION | GATED)
write("q4_1", "llama", Type.Q4_1, LAST, BEFORE | ATTENTION | GATED)
write("scaled_rope", "llama", Type.BF16, LAST | {"rope_freqs": (HEAD // 2,)}, BEFORE | ATTENTION | GATED)
write("experts", "llama", Type.Q8_0, LAST, BEFORE | ATTENTION | ROUTED, expert_count=EXPERTS, expert_used_count=2)
write("qwen3", "qwen3", Type.Q5_0, LAST, BEFORE | ATTENTION | GATED | {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)})
AFTER = norms("post_attention_norm", "post_ffw_norm")
write("gemma2", "gemma2", Type.MXFP4, LAST, BEFORE | AFTER | ATTENTION | GATED, sliding_window=8)
write("gpt2", "gpt2", Type.F16, LAST | POSITIONS, BEFORE | PLAIN, biased=True)
EMBEDDING = POSITIONS | norms("token_embd_norm") | {"token_types": (2, WIDTH)}
AFTER = norms("attn_output_norm", "layer_output_norm")
write("bert", "bert", Type.F32, EMBEDDING, AFTER | PLAIN, biased=True, token_type_count=2, causal_attention=False)
