"""Turns what a service says when it fails into one clear line, and decides whether to retry."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from sayso.models.base import ContextOverflow, Endpoint, ModelError
from sayso.providers import provider_named

MAX_QUOTED = 400  # characters of a service's own words
REWIND_ADVICE = "If later prompts are refused too, /rewind past this one."
OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long"
    r"|exceeds the (context window|available context size|maximum number of tokens allowed)"
    r"|exceed context limit|input tokens exceed the configured limit|request_too_large"
    r"|longer than the (model's )?context length|context size has been exceeded"
    r"|model_context_window_exceeded",
    re.I,
)
# Other servers' words for it name a text and an excess, and nothing else that can be too large.
A_TEXT = re.compile(r"context|tokens?\b|prompt|input|sequence|conversation|messages|request", re.I)
AN_EXCESS = re.compile(
    r"exceed|too.(long|large|big|many tokens)|(greater|longer|larger|more) than|overflow"
    r"|maximum (allowed )?\w+ (length|size)|must (be|have) (<|less than)|reduce the|not fit",
    re.I,
)
ANOTHER_LIMIT = re.compile(
    r"image|max_(completion_|output_)?tokens|budget|tools|schema|call.id|\.name|_key"
    r"|time.?out|timed out|deadline|quota|\brate\b|retries|per (min|day)",
    re.I,
)
UNPAID = re.compile(r"insufficient_quota|billing_not_active|credit balance is too low")
BUSY = re.compile(r"rate.?limit|overloaded_error|too.many.requests|resource.exhausted", re.I)
NEVER_FITS = re.compile(r"request too large for", re.I)  # for a whole minute's allowance
WRONG_KEY = re.compile(r"api.?key|authentication_error", re.I)
NO_SUCH_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|invalid model|not a valid model|unknown model", re.I
)
FORBIDDEN = re.compile(r"invalid_prompt|content_policy|content_filter|bio_policy|policy_violation")
# Local servers answer 500 to what they cannot take.
A_COMPLAINT = re.compile(
    r"support|requires|not (allowed|permitted)|must alternate|image|multimodal|signature"
    r"|reasoning_content|tool call id|stream_options|schema",
    re.I,
)
WAIT_IN_WORDS = re.compile(
    r"(?:(?:try again|retry|wait)(?: in| after| for)?|(?:resets?|available(?: again)?) (?:in|after)"
    r"|retry_?(?:delay|after)(?:_?seconds)?\W{1,6})\s*(?:about |~)?"
    r"((?:\d++(?:\.\d++)?(?: ?[a-z]++)? ?){1,3})",
    re.I,
)
SECONDS_IN = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60}  # by a unit's start; else one


class TransientFailure(ModelError):
    """A failure that may pass."""

    def __init__(self, text: str, *, wait_seconds: float | None = None, tries: int = 5) -> None:
        super().__init__(text)
        self.wait_seconds, self.tries = wait_seconds, tries


class ServerFailure(TransientFailure):
    """A 500. If it does not pass, something in the request may be what breaks the server."""


class RateLimited(TransientFailure):
    """The service is busy. Allowances are by the minute, so it is worth a longer wait."""

    def __init__(self, text: str, wait_seconds: float | None) -> None:
        super().__init__(text, wait_seconds=wait_seconds, tries=6)


class Rejected(ModelError):
    """A refusal of something in the request, which might pass in another form."""

    def __init__(self, text: str, complaint: str = "", status: int = 400) -> None:
        super().__init__(text)
        self.complaint, self.status = complaint, status


class ToolsDropped(Rejected):
    """The server takes `tools`, and never shows them to the model."""


class CallRejected(ModelError):
    """The provider checked the model's call itself, and kept it back. Groq does."""

    def __init__(self, text: str, generation: str) -> None:
        super().__init__(text)
        self.generation = generation


def failure(
    endpoint: Endpoint, body: object, status: int = 0, headers: Mapping[str, str] | None = None
) -> ModelError:
    """`body` is the service's error, parsed or not. An error inside a 200 has no `status`."""
    error = body if isinstance(body, dict) else {}
    if not status and type(error.get("code")) is int and 400 <= error["code"] < 600:
        status = error["code"]
    if error.get("code") == "tool_use_failed":
        return CallRejected(quoted(endpoint, body), str(error.get("failed_generation") or ""))
    whole = (body if isinstance(body, str) else json.dumps(_without_echo(body)))[:4000]
    said = f"{endpoint.host} answered {status or 'with an error'}: {quoted(endpoint, body)}"
    if status == 401 or (
        status in (0, 400, 403) and WRONG_KEY.search(whole) and not BUSY.search(whole)
    ):
        return ModelError(f"{said} {_key_advice(endpoint)}")
    if status == 402 or UNPAID.search(whole):
        return ModelError(f"{said} Check the account's credit and billing.")
    if status == 413 or NEVER_FITS.search(whole):
        return ContextOverflow(said)
    if status in (429, 529) or (not status and BUSY.search(whole)):
        return RateLimited(said, _asked_wait(headers or {}, whole))
    if OVERFLOW.search(whole) or _reads_as_overflow(_message_in(body)):
        return ContextOverflow(said)
    if status in (404, 405) or NO_SUCH_MODEL.search(whole):
        fix = f"Check the model's name ({endpoint.model}) with `sayso models`, and the base URL."
        return Rejected(f"{said} {fix}", whole, 405 if status == 405 else 404)
    if FORBIDDEN.search(whole) and "image" not in whole:
        return Rejected(f"{said} {REWIND_ADVICE}", status=403)
    if status in (400, 415, 422) or (not status and "invalid_request_error" in whole):
        return Rejected(said, whole)
    if status in (0, 500, 501) and A_COMPLAINT.search(whole) and "try again" not in whole.lower():
        return Rejected(said, whole, status)
    if status in (0, 408, 409) or status >= 500:
        kind = ServerFailure if status == 500 else TransientFailure
        return kind(said, wait_seconds=_asked_wait(headers or {}, whole))
    return Rejected(said, status=403) if status == 403 else ModelError(said)


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key:
        return f"Check {endpoint.key_source}."
    usual = provider_named(endpoint.provider).key_variable or "OPENAI_API_KEY"
    where = endpoint.key_source or f"{usual}, or the profile's key_variable"
    return f"It needs a key: set {where}."


def _reads_as_overflow(words: str) -> bool:
    words = words[:1000]
    return bool(
        A_TEXT.search(words) and AN_EXCESS.search(words) and not ANOTHER_LIMIT.search(words)
    )


def _without_echo(body: object) -> object:
    """FastAPI quotes the part of the request that it refuses, whose words are not its own."""
    match body:
        case {"detail": list(faults)} if all(isinstance(fault, dict) for fault in faults):
            return [{k: v for k, v in fault.items() if k != "input"} for fault in faults]
    return body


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


def _asked_wait(headers: Mapping[str, str], words: str) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    if not (asked := WAIT_IN_WORDS.search(words)):
        return None
    seconds = 0.0
    for number, unit in re.findall(r"([\d.]+)\s*([a-z]*)", asked[1].lower()):
        scale = next((SECONDS_IN[start] for start in SECONDS_IN if unit.startswith(start)), 1)
        seconds += float(number) * scale
    return seconds
