"""Runs a GGUF file in llama.cpp's server, on threads of this process."""

import os
import secrets
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

from sayso.models.base import CallStyle, Endpoint, ModelError
from sayso.models.embedded.cache import cache_folder

BATCH_TOKENS = 32  # llama.cpp notices a cancelled request only between batches
NATIVE_WINDOW = 16_384
GUIDED_WINDOW = 6144  # its prompts are short, and every token of the window takes memory
LARGE_BYTES = 4_000_000_000  # a model of this size does better with its own calls
SPARE_PROMPTS_MIB = 512  # in memory, so that an edit does not make the loop read its prompt again
# Text that is being copied is guessed from the last few tokens, and checked as fast as it is read.
GUESS_FROM_TOKENS, GUESSED_TOKENS = 3, 3
FREE = (0.0, 0.0)


class Engine:
    """One loaded model, and the loopback endpoint that serves it."""

    def __init__(
        self, weights: Path, window: int | None = None, tool_calls: CallStyle | None = None
    ) -> None:
        xllamacpp = llama_cpp()
        stat = weights.stat()
        is_able = stat.st_size >= LARGE_BYTES and _takes_tools(weights)
        tool_calls = tool_calls or ("native" if is_able else "guided")
        window = window or (GUIDED_WINDOW if tool_calls == "guided" else NATIVE_WINDOW)
        self.identity = repr((weights, stat.st_size, stat.st_mtime, xllamacpp.__version__)).encode()
        self.saved_prompts = cache_folder("lessons")
        self.prompts_read: set[object] = set()  # the fixed parts that llama.cpp has in memory
        self.busy = threading.Lock()

        key = secrets.token_urlsafe()
        params = engine_params(weights, window)
        params.api_keys = [key]
        params.slot_save_path = f"{self.saved_prompts}{os.sep}"
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError:
            raise ModelError(
                f"llama.cpp could not load {weights}. Check that it is a whole GGUF file, "
                "of a chat model, and that there is memory for it."
            ) from None
        self.endpoint = Endpoint(
            self._server.listening_address,
            weights.stem,
            tool_calls=tool_calls,
            key=key,
            context_window=window,
            prices=FREE,
        )


def llama_cpp() -> Any:
    # OpenMP's threads spin while they wait, which is ruinous on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    return xllamacpp


def engine_params(weights: Path, window: int) -> Any:
    xllamacpp = llama_cpp()
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.ui, params.verbosity = ["127.0.0.1"], False, -1
    params.n_ctx, params.cache_ram_mib = window, SPARE_PROMPTS_MIB
    params.n_batch = params.n_ubatch = BATCH_TOKENS
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _usable_cores()
    params.warmup = params.fit_params = False
    params.enable_reasoning = 0  # on a laptop, thinking costs minutes a step
    if sys.platform != "darwin":  # with no graphics processor, plain attention is the faster
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    guessing = params.speculative
    guessing.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    guessing.ngram_simple.size_n = GUESS_FROM_TOKENS
    guessing.ngram_simple.size_m = GUESSED_TOKENS
    return params


def _usable_cores() -> int:
    """llama.cpp counts the machine's, and crawls where this process may use fewer."""
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cores


def _takes_tools(weights: Path) -> bool:
    """Whether the model's chat template shows it tools. Parsing the whole header takes seconds."""
    with weights.open("rb") as file:
        header = file.read(32 << 20)
    after = header.partition(b"tokenizer.chat_template")[2]
    length = int.from_bytes(after[4:12], "little")  # a string's type, its length, then its bytes
    return b"tools" in after[12 : 12 + length]
