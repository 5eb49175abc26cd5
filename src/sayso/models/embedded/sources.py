"""The models that sayso can run itself, and where they are published."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Conversion:
    """How a model that is published as safetensors becomes a GGUF file."""

    files: tuple[str, ...]  # beside the configuration and the tokenizer
    architecture: str  # as llama.cpp names it
    splitter: str  # and its pre-tokenizer
    bits: Literal["Q4_0", "Q8_0"]
    size: int  # of the result, in bytes


@dataclass(frozen=True)
class WeightsSource:
    """Where on the hub a model is published."""

    repo: str
    file: str = ""  # empty: the best GGUF file there
    conversion: Conversion | None = None  # if there is one, `file` is made here

    @property
    def published_files(self) -> tuple[str, ...]:
        if not self.conversion:
            return (self.file,)
        return "config.json", "tokenizer.json", "tokenizer_config.json", *self.conversion.files


QWEN3 = WeightsSource("Qwen/Qwen3-4B-GGUF", "Qwen3-4B-Q4_K_M.gguf")
SMOLLM3 = WeightsSource(
    "HuggingFaceTB/SmolLM3-3B",
    "SmolLM3-3B-Q4_0.gguf",
    Conversion(
        (
            "chat_template.jinja",
            "model-00001-of-00002.safetensors",
            "model-00002-of-00002.safetensors",
        ),
        "smollm3",
        "smaug-bpe",
        "Q4_0",
        1_870_000_000,
    ),
)
SMOLLM2 = WeightsSource(
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "SmolLM2-1.7B-Instruct-Q8_0.gguf",
    Conversion(("merges.txt", "model.safetensors"), "llama", "smollm", "Q8_0", 1_820_000_000),
)
PREFERRED = QWEN3, SMOLLM3, SMOLLM2
