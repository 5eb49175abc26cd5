"""Measures how fast the embedded engine reads and writes, with one setting changed at a time.

    uv run python benchmarks/engine.py MODEL.gguf [OTHER.gguf ...] [--llama-bench PROGRAM]

Other files, such as other quantisations, are run with sayso's settings. The model reads a piece of
code and copies it, as it does in an edit.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from sayso.models.embedded.engine import GUIDED_WINDOW, engine_params, llama_cpp

CODE = "\n".join(f"def step_{n}(value):\n    return value * {n} + len(NAMES)\n" for n in range(12))
PROMPT = f"```py\n{CODE}```\n\nThe same code again:\n\n```py\ndef step_0("
WRITTEN = 32  # tokens


def one_thread(params: Any) -> None:
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1


def batches_of_512(params: Any) -> None:
    params.n_batch = params.n_ubatch = 512


def flash_attention(params: Any) -> None:
    params.flash_attn_type = llama_cpp().llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_ENABLED


def no_guessing(params: Any) -> None:
    params.speculative.types = [llama_cpp().common_speculative_type.COMMON_SPECULATIVE_TYPE_NONE]


def measure(weights: Path, change: Callable[[Any], None] | None) -> dict[str, float]:
    params = engine_params(weights, GUIDED_WINDOW)
    if change:
        change(params)
    server = llama_cpp().Server(params)
    server.handle_completions({"prompt": "Hi", "n_predict": 1})
    request = {"prompt": PROMPT, "n_predict": WRITTEN, "temperature": 0, "ignore_eos": True}
    return server.handle_completions(request)["timings"]


def show(name: str, read: float, written: float) -> None:
    print(f"{name:40}{read:8.1f}{written:8.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--llama-bench", metavar="PROGRAM")
    options = parser.parse_args()

    first, *others = options.files
    changes = None, one_thread, batches_of_512, flash_attention, no_guessing
    print(llama_cpp().get_system_info())
    print(f"{'Tokens a second':40}{'read':>8}{'written':>8}")
    for weights, change in [*((first, c) for c in changes), *((other, None) for other in others)]:
        with ProcessPoolExecutor(1) as process:  # so that each model's memory is freed
            timings = process.submit(measure, weights, change).result()
        name = change.__name__ if change else weights.stem
        show(name, timings["prompt_per_second"], timings["predicted_per_second"])
    if options.llama_bench:
        sizes = "-p", str(timings["prompt_n"]), "-n", str(WRITTEN)
        command = options.llama_bench, "-m", first, *sizes, "-r", "1", "--no-warmup", "-o", "json"
        rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        show("llama-bench", *(row["avg_ts"] for row in rows))


if __name__ == "__main__":
    main()
