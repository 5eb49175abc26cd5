"""JSON, as both processes write and limit it."""

import json
from typing import Any

Json = dict[str, Any]
MAX_NESTING = 64  # of the JSON in a call


def as_json(value: object) -> str:
    """Serialise our dataclasses as one line of ASCII, which any file or socket takes."""
    return json.dumps(value, default=vars, separators=(",", ":"))


def nests_too_deep(value: object, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return room == 0 or any(nests_too_deep(part, room - 1) for part in parts)
