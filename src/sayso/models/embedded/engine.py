"""Runs a GGUF file in llama.cpp's server, on threads of this process."""

import os
import secrets
import threading
from pathlib import Path

from sayso.models.base import Endpoint, ModelError
from sayso.models.embedded.cache import cache_folder

BATCH_TOKENS = 32  # llama.cpp notices a cancelled request only between batches
NATIVE_WINDOW = 16_384
GUIDED_WINDOW = 4096  # its prompts are short, and every token of the window takes memory
FREE = (0.0, 0.0)


class Engine:
    """One loaded model, and the loopback endpoint that serves it."""

    def __init__(self, weights: Path, window: int | None = None) -> None:
        # OpenMP's threads spin while they wait, which is ruinous on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        import xllamacpp

        self.takes_tools = _takes_tools(weights)
        window = window or (NATIVE_WINDOW if self.takes_tools else GUIDED_WINDOW)
        stat = weights.stat()
        self.identity = repr((weights, stat.st_size, stat.st_mtime, xllamacpp.__version__)).encode()
        self.saved_prompts = cache_folder("lessons")
        self.loaded_prompt: Path | None = None  # the one that llama.cpp holds now
        self.busy = threading.Lock()

        key = secrets.token_urlsafe()
        params = xllamacpp.CommonParams()
        params.model.path = str(weights)
        params.n_ctx = window
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.hostnames, params.api_keys, params.ui = ["127.0.0.1"], [key], False
        params.verbosity = -1
        params.warmup = params.fit_params = False
        params.enable_reasoning = 0  # on a laptop, thinking costs minutes a step
        params.cache_ram_mib = 0  # the prompts are kept on disk instead
        params.slot_save_path = f"{self.saved_prompts}{os.sep}"
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError:
            raise ModelError(
                f"llama.cpp could not load {weights}. Check that it is a whole GGUF file, "
                "of a chat model, and that there is memory for it."
            ) from None
        address = self._server.listening_address
        self.endpoint = Endpoint(address, weights.stem, key=key, context_window=window, prices=FREE)


def _takes_tools(weights: Path) -> bool:
    """Whether the model's chat template shows it tools. Parsing the whole header takes seconds."""
    with weights.open("rb") as file:
        header = file.read(32 << 20)
    after = header.partition(b"tokenizer.chat_template")[2]
    length = int.from_bytes(after[4:12], "little")  # a string's type, its length, then its bytes
    return b"tools" in after[12 : 12 + length]
