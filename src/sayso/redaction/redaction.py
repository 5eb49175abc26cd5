"""Takes secrets out of text: the values that are known, and what has the form of a secret."""

import re
from collections.abc import Iterable
from typing import Any, get_args

from sayso.redaction.shapes import UNFINISHED, Kind, find_secrets
from sayso.redaction.variables import KnownSecret

MAX_HELD_CHARACTERS = 8000  # of live output, while it may be the start of a secret


class Redaction:
    """Redacts with the values that were known at one moment."""

    def __init__(self, known: Iterable[KnownSecret] = ()) -> None:
        self._known = sorted(known, key=lambda secret: (-len(secret.value), secret))

    @property
    def markers(self) -> list[str]:
        """All that it may put in the place of a secret."""
        by_shape = [f"[redacted:{kind}]" for kind in get_args(Kind)]
        return [*(secret.marker for secret in self._known), *by_shape]

    def text(self, text: str) -> str:
        return _without_shapes(self._without_known(text))

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.json(part) for name, part in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(part) for part in value]
        return self.text(value) if isinstance(value, str) else value

    def result(self, result: dict[str, Any]) -> dict[str, Any]:
        """As `json`, but an image stays whole: by chance, base64 can have the form of a token."""
        return {
            name: part if name == "image" and _is_image(part) else self.json(part)
            for name, part in result.items()
        }

    def split(self, text: str) -> tuple[str, str]:
        """Of a stream: what can be shown now, and an end that may be the start of a secret."""
        text = self._without_known(text)
        unfinished = UNFINISHED.search(text, max(0, len(text) - MAX_HELD_CHARACTERS))
        cut = unfinished.start() if unfinished else len(text)
        for secret in self._known:
            leads = [""] if secret.anywhere else [f"{secret.name}={q}" for q in ("", '"', "'")]
            cut = min(cut, *(_start_of_unfinished(lead + secret.value, text) for lead in leads))
        return _without_shapes(text[:cut]), text[cut:]

    def _without_known(self, text: str) -> str:
        for secret in self._known:
            if secret.value not in text:
                continue
            if secret.anywhere:
                text = text.replace(secret.value, secret.marker)
            else:
                name, value = re.escape(secret.name), re.escape(secret.value)
                assignment = rf"""(\b{name}(?: ?= ?|["']: ?)["']?){value}(?!\w)"""
                text = re.sub(assignment, rf"\1{secret.marker}", text)
        return text


def _is_image(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"media_type", "data"}


def _without_shapes(text: str) -> str:
    pieces, kept_from = [], 0
    for start, end, kind in find_secrets(text):
        if start >= kept_from:
            pieces += [text[kept_from:start], f"[redacted:{kind}]"]
        kept_from = max(kept_from, end)
    return "".join(pieces) + text[kept_from:]


def _start_of_unfinished(secret: str, text: str) -> int:
    start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return start if start >= 0 else len(text)
