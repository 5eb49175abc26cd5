"""Turns what a service says when it fails into one clear line, and decides whether to retry."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from sayso.models.base import ContextOverflow, Endpoint, ModelError
from sayso.models.wire.remedies import Remedy, remedies_for

MAX_QUOTED = 400  # characters of a service's own words
OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long"
    r"|exceeds the (context window|available context size|maximum number of tokens allowed)"
    r"|exceed context limit|input tokens exceed the configured limit|request_too_large"
    r"|longer than the (model's )?context length|context size has been exceeded",
    re.I,
)
UNPAID = re.compile(r"insufficient_quota|billing_not_active")
FINAL = re.compile(r"invalid_request_error|invalid_prompt|content_policy")


class TransientFailure(ModelError):
    """A failure that may pass."""

    def __init__(self, text: str, *, wait_seconds: float | None = None, tries: int = 5) -> None:
        super().__init__(text)
        self.wait_seconds, self.tries = wait_seconds, tries


class Rejected(ModelError):
    """A refusal that a change of dialect may answer."""

    def __init__(self, text: str, *remedies: Remedy) -> None:
        super().__init__(text)
        self.remedies = remedies


def failure(
    endpoint: Endpoint, body: object, status: int = 0, headers: Mapping[str, str] | None = None
) -> ModelError:
    """`body` is the service's error, parsed or not. An error inside a 200 has no `status`."""
    if isinstance(body, dict) and not status and type(body.get("code")) is int:
        status = body["code"] if 400 <= body["code"] < 600 else 0
    whole = (body if isinstance(body, str) else json.dumps(body))[:4000]
    said = f"{endpoint.host} answered {status or 'with an error'}: {quoted(endpoint, body)}"
    if status == 401 or (status in (400, 403) and re.search(r"api.?key", whole, re.I)):
        source = endpoint.key_source or "OPENAI_API_KEY, or the profile's key_variable"
        return ModelError(f"{said} {'Check' if endpoint.key else 'It needs a key: set'} {source}.")
    if status == 402 or UNPAID.search(whole):
        return ModelError(f"{said} Check the account's credit and billing.")
    if status == 413 or (status != 429 and OVERFLOW.search(whole)):
        return ContextOverflow(said)
    if status in (0, 400, 404, 422, 500, 501) and (remedies := remedies_for(whole)):
        return Rejected(said, *remedies)
    if status in (408, 409, 429) or status >= 500 or not (status or FINAL.search(whole)):
        return TransientFailure(said, wait_seconds=_asked_wait(headers or {}))
    if status in (404, 405):
        return ModelError(f"{said} Check the model's name ({endpoint.model}) and the base URL.")
    return ModelError(said)


def quoted(endpoint: Endpoint, body: object) -> str:
    """Another's words as one short sentence. Some services echo the key, so it is taken out."""
    text = _message_in(body)
    if len(endpoint.key) >= 4:  # anything shorter is a placeholder, and occurs in plain words
        text = text.replace(endpoint.key, "[the key]")
    text = " ".join(text.split())
    text = text[:MAX_QUOTED] + "..." if len(text) > MAX_QUOTED else text or "no reason given"
    return text if text.endswith((".", "!", "?")) else f"{text}."


def _message_in(body: object) -> str:
    match body:
        case {"metadata": {"raw": inner}} if inner:  # OpenRouter, quoting the real provider
            return _message_in(inner)
        case {"error": inner} | {"message": inner} | {"detail": inner} if inner:
            return _message_in(inner)
        case [{"error": inner}]:  # Gemini
            return _message_in(inner)
    return body if isinstance(body, str) else json.dumps(body)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
