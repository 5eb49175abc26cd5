"""Writes a Llama-shaped checkpoint that is published as safetensors as a GGUF file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

from sayso.protocol import Json

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """`progress` is told the bytes read so far, and their total."""
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(target, "llama")
    try:
        _add_shape(out, config)
        _add_tokenizer(out, folder)
        _add_weights(out, folder / "model.safetensors", config, progress)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
    finally:
        out.close()


def _add_shape(out: Any, config: Json) -> None:
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(out: Any, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)
    out.add_add_bos_token(False)


def _add_weights(out: Any, path: Path, config: Json, progress: Callable[[int, int], None]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    done, total = 0, path.stat().st_size
    with safe_open(path, framework="numpy") as weights:
        for key in weights.offset_keys():
            stored = weights.get_tensor(key)
            tensor = stored.astype(np.float32)
            if count := heads.get(key.split(".")[-2]):
                # llama.cpp rotates adjacent pairs; the checkpoint stores the two halves apart.
                halves = tensor.reshape(count, 2, -1, tensor.shape[1])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            name = names.get_name(key, try_suffixes=(".weight",))
            if tensor.ndim == 1:
                out.add_tensor(name, tensor)
            else:
                out.add_tensor(name, gguf.quants.quantize(tensor, EIGHT_BITS), raw_dtype=EIGHT_BITS)
            progress(done := done + stored.nbytes, total)
