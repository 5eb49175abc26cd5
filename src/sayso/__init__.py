"""sayso: the model proposes, and nothing happens without your say-so."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayso.agent import Agent
    from sayso.marking import tool

__all__ = ["Agent", "tool"]
_HOMES = {"Agent": "sayso.agent", "tool": "sayso.marking"}


def __getattr__(name: str) -> Any:
    """Public names load on first use: each process needs only its own half of the package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
