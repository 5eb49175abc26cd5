"""Checks the `[profiles.NAME]` tables of config.toml, each of which describes one model."""

import re
from typing import Any

from sayso.providers import PROVIDERS, PUBLIC_APIS
from sayso.settings import values

PROVIDER = values.one_of(*PROVIDERS)
API = values.one_of(*PUBLIC_APIS)


def _variable(value: object) -> str:
    # By its ending, any tool server knows to keep it from commands, and a pasted key is caught.
    if not re.fullmatch(r"\w*(KEY|TOKEN)", name := values.text(value), re.IGNORECASE):
        raise ValueError("the name of a variable that ends in KEY or TOKEN, not the key itself")
    return name


def _price(value: object) -> float:
    return 0.0 if value == 0 else values.amount(value)


FIELDS: dict[str, values.Parser] = {
    "provider": PROVIDER,
    "base_url": values.url,
    "model": values.text,
    "key_variable": _variable,
    "api": API,
    "tool_calls": values.one_of("native", "text", "guided"),
    "reasoning_effort": values.text,
    "context_window": values.count,
    "input_price": _price,
    "output_price": _price,
}


def parse_profiles(value: object) -> dict[str, dict[str, Any]]:
    return {name.strip().lower(): _profile(name, raw) for name, raw in values.table(value).items()}


def _profile(name: str, raw: object) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise ValueError("made of tables, each under a heading like [profiles.work]")
    profile = {}
    for written, value in raw.items():
        if (key := written.strip().lower().replace("-", "_")) not in FIELDS:
            raise ValueError(f"without {name}.{written}: a profile takes {', '.join(FIELDS)}")
        try:
            profile[key] = FIELDS[key](value)
        except ValueError as expected:
            raise ValueError(f"such that {name}.{written} is {expected}") from None
    if ("input_price" in profile) != ("output_price" in profile):
        raise ValueError(f"such that {name} has both input_price and output_price, or neither")
    return profile
