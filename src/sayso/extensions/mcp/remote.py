"""Another server's tool in our own terms: its name, its schema and its results."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sayso.protocol import MCP_PREFIX, Json, Refusal, ToolSpec, as_json
from sayso.workspace.call import Call
from sayso.workspace.tool import Tool

MAX_NAME, MAX_SERVER_NAME = 64, 32  # providers take no longer name for a tool
MAX_DESCRIPTION, MAX_TEXT = 2000, 30_000
MAX_IMAGE_CHARACTERS = 5 << 20
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class SessionExpired(ConnectionError):
    """The server no longer knows our session, so it did not take the request."""


@dataclass(frozen=True)
class RemoteTool(Tool):
    """Its `function` takes the arguments as one object, and the call."""

    description: str = ""
    schema: Json = field(default_factory=dict)

    @property
    def proposes(self) -> bool:
        return False

    def spec(self, name: str) -> ToolSpec:
        # Providers refuse a whole request over one schema that is not a plain object.
        kept = {key: part for key, part in self.schema.items() if key != "$schema"}
        parameters = kept | {"type": "object", "properties": kept.get("properties") or {}}
        return ToolSpec(name, self.description[:MAX_DESCRIPTION], parameters)

    def validate(self, arguments: Json) -> Json:
        """The server checks the rest. This spares the user a question about a hopeless call."""
        required = self.schema.get("required")
        for name in required if isinstance(required, list) else ():
            if str(name) not in arguments:
                schema = as_json(self.schema)
                raise Refusal(400, f"Bad arguments. {name} is missing. Its schema: {schema:.2000}")
        return {
            name: value
            for name, value in arguments.items()
            if value is not None or not self._means_absent(name)
        }

    def _means_absent(self, name: str) -> bool:
        """Whether null, for this argument, can only be a model's way to leave it out."""
        required, properties = self.schema.get("required"), self.schema.get("properties")
        if not isinstance(properties, dict) or (isinstance(required, list) and name in required):
            return False
        return name in properties and "null" not in as_json(properties[name])

    def start(self, arguments: Json, call: Call) -> Any:
        return self.function(arguments, call)


def prefix_of(server: str) -> str:
    """It holds no further `__`, so that a rule for one server cannot cover another."""
    plain = "_".join(re.findall(r"[A-Za-z0-9-]+", server))
    if not 0 < len(plain) <= MAX_SERVER_NAME:
        plain = _marked(plain or "server", server, MAX_SERVER_NAME)
    return f"{MCP_PREFIX}{plain}__"


def name_of(server: str, tool: str) -> str:
    """A legal name, which depends on no other tool's."""
    name = prefix_of(server) + tool
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if legal[:MAX_NAME] == name else _marked(legal, tool, MAX_NAME)


def _marked(legal: str, original: str, room: int) -> str:
    digest = hashlib.sha256(original.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{legal[: room - 9]}-{digest}"


def result_of(answer: Json, redact: Callable[[str], str]) -> Json:
    """One text and at most one image, from the parts of a `tools/call` result."""
    result: Json = {}
    texts: list[str] = []
    for part in answer["content"]:
        part = part.get("resource", part)
        kind, data = part.get("mimeType"), part.get("data") or part.get("blob")
        if "text" in part:
            texts.append(part["text"])
        elif not data:
            texts.append(as_json(part))  # a link
        elif kind in IMAGE_TYPES and not result and len(data) <= MAX_IMAGE_CHARACTERS:
            result["image"] = {"media_type": kind, "data": data}
        else:
            texts.append(f"[Left out: {kind or 'data'}, {len(data) * 3 // 4:,} bytes.]")
    if "structuredContent" in answer and not _repeats(answer["structuredContent"], texts):
        texts.append(as_json(answer["structuredContent"]))
    text = redact("\n".join(texts))  # before the cut, which could leave half of a secret
    if (extra := len(text) - MAX_TEXT) > 0:
        end = MAX_TEXT // 2
        text = f"{text[:end]}\n[... {extra:,} characters left out ...]\n{text[-end:]}"
    if answer.get("isError"):
        return {"error": text or "The tool failed, and gave no reason."} | result
    return {"content": text} | result


def _repeats(structured: object, texts: list[str]) -> bool:
    """Most servers give one value both ways. The SDKs wrap a bare one as {"result": VALUE}."""
    values: list[object] = list(texts)
    with suppress(ValueError, RecursionError):
        values = [json.loads(text) for text in texts]
    forms = [*values, *texts, values, texts]
    return bool(texts) and any(structured in (form, {"result": form}) for form in forms)
