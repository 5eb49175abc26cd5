"""What a user with no model is told: what was found on this machine, and the choices."""

import os
import shutil

from sayso.models.embedded.model import DOWNLOAD_SIZE, INSTALL_FIX, has_engine
from sayso.providers import PROVIDERS

LOCAL_PROGRAMS = {"ollama": "ollama:MODEL", "lms": "lmstudio:MODEL", "llama-server": "llamacpp"}
# Variables that people expect to be enough.
NEAR_MISSES = {
    "GOOGLE_API_KEY": "sayso reads that key as GEMINI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN": "a subscription's token is no API key",
}


def choices() -> str:
    hosted = ", ".join(row.title.split()[0] for row in PROVIDERS.values() if row.is_hosted)
    misses = [
        f"{name} is set, but {why}." for name, why in NEAR_MISSES.items() if os.environ.get(name)
    ]
    servers = [
        f"{program} is installed: pass --model {model}."
        for program, model in LOCAL_PROGRAMS.items()
        if shutil.which(program)
    ]
    embedded = (
        f"It downloads {DOWNLOAD_SIZE}, and makes only small edits."
        if has_engine()
        else f"It is not installed. {INSTALL_FIX}"
    )
    lines = [
        "No model is configured. Set OPENAI_API_KEY or ANTHROPIC_API_KEY, or pass --model local.",
        f"Found no key for {hosted}.",
        *misses,
        " ".join(["Your own server: set OPENAI_BASE_URL.", *servers]),
        f"--model local: the embedded model. {embedded}",
    ]
    return "\n  ".join(lines)
