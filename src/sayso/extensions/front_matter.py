"""The YAML at the head of a skill, command, rule or sub-agent's file."""

import re
from dataclasses import dataclass, field
from typing import Any

from sayso.settings import values
from sayso.settings.files import plain_key

FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
FIELD = re.compile(r"^([\w-]+) *:(.*(?:\n(?:[ \t#-].*)?$)*)", re.MULTILINE)
LIST_ITEM = re.compile(r"(?:[^,({]|\([^()]*(?:\([^()]*\)[^()]*)*\)|\{[^{}]*\}|[({])+")
# Beyond these, a field is taken as plain text.
MAX_FIELD_CHARACTERS, MAX_BRACKETS = 20_000, 200


@dataclass(frozen=True)
class FrontMatter:
    """A file's fields and its body. Each field is read as YAML on its own.

    Real descriptions often hold a colon that YAML refuses. Such a field is taken as it is written,
    and costs the others nothing.
    """

    body: str
    written: dict[str, str] = field(default_factory=dict)  # each field's text, by its own key

    @classmethod
    def of(cls, text: str) -> "FrontMatter":
        if not (front := FRONT_MATTER.match(text)):
            return cls(text)
        return cls(text[front.end() :].strip(), dict(FIELD.findall(front[1])))

    def value(self, key: str) -> Any:
        """Text, or lists and tables of it. None if there is no such field."""
        if (raw := self._raw(key)) is None:
            return None
        import yaml

        try:
            if len(raw) <= MAX_FIELD_CHARACTERS and raw.count("[") + raw.count("{") <= MAX_BRACKETS:
                return yaml.load(f"field: {raw}", yaml.BaseLoader)["field"]
        except (yaml.YAMLError, RecursionError, TypeError):
            pass
        return raw.strip()

    def text(self, key: str) -> str:
        """On one line."""
        value = self.value(key)
        return " ".join((value if isinstance(value, str) else self._raw(key) or "").split())

    def is_set(self, key: str) -> bool:
        """For a switch that restricts: whatever is not plainly false counts as true."""
        return self.text(key).lower() not in ("", *values.OFF)

    def items(self, key: str) -> list[str]:
        """A YAML list, or text with commas between the items."""
        value = self.value(key)
        if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            text = value if isinstance(value, str) else self._raw(key) or ""
            lines = re.sub(r"(?m)^\s*- ", ",", re.sub(r"(?s)^\s*\[(.*)\]\s*$", r"\1", text))
            value = [item.strip().strip("\"'") for item in LIST_ITEM.findall(lines)]
        return [item.strip() for item in value if item.strip()]

    def rules(self, key: str) -> list[str]:
        """Permission rules, which may also have only spaces between them."""
        texts = (
            re.findall(r"[^\s(]+(?:\s*\(.*?\)(?=\s+[A-Za-z]|$)|\(.*)?", i) for i in self.items(key)
        )
        return [text for found in texts for text in found]

    def keys_besides(self, *known: str) -> list[str]:
        return [key for key in self.written if plain_key(key) not in map(plain_key, known)]

    def _raw(self, key: str) -> str | None:
        wanted = plain_key(key)
        return next((raw for own, raw in self.written.items() if plain_key(own) == wanted), None)
