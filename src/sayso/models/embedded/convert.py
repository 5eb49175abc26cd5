"""Writes a Llama-shaped checkpoint that is published as safetensors as a GGUF file."""

import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

from sayso.models.embedded.sources import Conversion
from sayso.protocol import Json

ROWS_AT_ONCE = 256  # so that their temporary arrays stay small
# With the day in it, a prompt that is kept on disk would have to be read again every day.
DATE_IN_TEMPLATE = re.compile(r"(?m)^.*\{\{.*~ today ~.*\n")


def convert(
    folder: Path, conversion: Conversion, target: Path, progress: Callable[[int, int], None]
) -> None:
    """`progress` is told the bytes read so far, and their total."""
    config = json.loads((folder / "config.json").read_bytes())
    parts = [folder / name for name in conversion.files if name.endswith(".safetensors")]
    out = gguf.GGUFWriter(target, conversion.architecture)
    try:
        out.add_file_type(gguf.LlamaFileType[f"MOSTLY_{conversion.bits}"])
        _add_shape(out, config)
        _add_tokenizer(out, folder, conversion.splitter)
        done, total = 0, sum(part.stat().st_size for part in parts)
        for part in parts:
            with safe_open(part, framework="numpy") as weights:
                for key in weights.offset_keys():
                    _add_tensor(
                        out, key, tensor := weights.get_tensor(key), config, conversion.bits
                    )
                    progress(done := done + tensor.nbytes, total)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
    finally:
        out.close()


def _add_shape(out: Any, config: Json) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(out: Any, folder: Path, splitter: str) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added, kinds = tokenizer["added_tokens"], gguf.TokenType
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kind_of = {t["content"]: kinds.CONTROL if t["special"] else kinds.USER_DEFINED for t in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(splitter)
    out.add_token_list(tokens)
    out.add_token_types([kind_of.get(token, kinds.NORMAL) for token in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.chat_template = DATE_IN_TEMPLATE.sub("", special.chat_template)
    special.add_to_gguf(out)
    out.add_add_bos_token(False)


def _add_tensor(out: Any, key: str, tensor: Any, config: Json, bits: str) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    name = names.get_name(key, try_suffixes=(".weight",))
    if tensor.ndim == 1:
        out.add_tensor(name, tensor.astype(np.float32))
        return
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    if count := heads.get(key.split(".")[-2]):
        # llama.cpp rotates adjacent pairs; the checkpoint stores the two halves apart.
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    # The embeddings also choose each token that is written, and suffer most from rounding.
    kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in key else bits]

    def quantise(start: int) -> Any:
        return gguf.quants.quantize(tensor[start : start + ROWS_AT_ONCE].astype(np.float32), kind)

    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(quantise, range(0, len(tensor), ROWS_AT_ONCE)))
    out.add_tensor(name, np.concatenate(rows), raw_dtype=kind)
