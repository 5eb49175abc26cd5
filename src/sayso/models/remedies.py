"""Finds what a server refused, and the change of dialect that goes on without it.

A proxy hides the provider, and a local server's rules are those of its model's chat template, so
these are learnt from refusals.
"""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sayso.events import AssistantMessage, Message
from sayso.models.apis.encoding import fingerprint
from sayso.models.apis.images import image_in
from sayso.models.apis.tool_schemas import acceptable
from sayso.models.apis.wire_api import WireApi
from sayso.models.base import Request
from sayso.models.wire.failures import Rejected, ToolsDropped
from sayso.protocol import Json
from sayso.providers import SHORT_ID, Dialect


class Remedy(NamedTuple):
    """A change of dialect, and what the user is told of it."""

    change: Json
    notice: str = ""
    is_guess: bool = False  # the refusal did not name its cause, so this holds only if it works


def _refuses(subject: str) -> str:
    words = (
        r"support|requires|enabled|disabled|unrecognized|unknown|unexpected|extra|additional prop"
        r"|invalid param|not (allowed|permitted|available|a multimodal)|(cannot|can't) (use|handle)"
    )
    return rf"^(?=.*({subject}))(?=.*({words}))"


AS_TEXT = {"tools": False, "api": "chat"}
TAKES_NO_IMAGES = (
    r"unknown variant .image|image_url is only supported|not a multimodal|mmproj"
    r"|(not|n't|that) support (image|vision|multimodal)|(image (input|content)s?|vision|images) "
    r"(is|are) (not supported|unsupported|disabled)"
)
NO_TOOLS = _refuses(
    r"\btools\b(?!\[|\.\d)|tool[ _](use|choice|calling)(?![`_ ]*(id|block))|function.calling"
)
# What a server says, whatever the request held, and the answer to it.
RULES = {
    r"(use|only supported in) (the )?\W{0,2}(/?v1/responses|responses api)": Remedy(
        {"api": "responses"}, "This model needs the Responses API, so sayso switches to it."
    ),
    r"thought.signature": Remedy({"signed_calls": True}),
    r"reasoning_content.*(missing|passed back)|missing.*reasoning_content": Remedy(
        {"reasoning_required": True}
    ),
    r"tool call id.*\b9\b": Remedy({"call_id": SHORT_ID}),
    r"must alternate|role 'user' after role 'tool'": Remedy({"alternating": True}),
    r"stream_options": Remedy({"usage_option": False}),
    r"use 'max_completion_tokens'": Remedy({"output_limit": "max_completion_tokens"}),
    r"adaptive.{0,30}not (supported|available)|tag 'adaptive'": Remedy(
        {"thinking_type": "enabled"}
    ),
    r"enabled.{0,30}not supported": Remedy({"thinking_type": "adaptive"}),
    _refuses("apply_patch"): Remedy(
        {"patches": False}, "This endpoint rejects apply_patch, so the model will use Edit."
    ),
}
REASONING_FIELD = _refuses(
    r"reasoning_(content|details)|messages.{0,40}(reasoning|thinking)\W*( is|$)|'reasoning'"
)
REASONING_BLOCK = (
    r"signature|encrypted|thinking.{0,30}block|bound to a different|type 'reasoning'|\brs_"
)
FIELD_WORDS = {"output_config": "effort", "reasoning": "effort", "reasoning_effort": "effort"}


def remedy_for(
    rejected: Rejected, api: WireApi, request: Request, tried: Collection[Dialect]
) -> Remedy | None:
    """`tried` holds the dialects already refused, since one remedy can undo another."""
    remedies = itertools.chain(_named(rejected, api, request), _guesses(rejected, api, request))
    return next((r for r in remedies if replace(api.dialect, **r.change) not in tried), None)


def _named(rejected: Rejected, api: WireApi, request: Request) -> Iterator[Remedy]:
    """More than one can seem to fit, so the narrowest come first."""
    dialect, complaint = api.dialect, rejected.complaint

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, complaint, re.IGNORECASE | re.DOTALL))

    if isinstance(rejected, ToolsDropped):
        advice = "For a small model, try SAYSO_TOOL_CALLS=guided."
        yield Remedy(AS_TEXT, f"{rejected}, so it will write its calls as text. {advice}")
    yield from (remedy for pattern, remedy in RULES.items() if says(pattern))
    if says(r"summary|summaries") and "reasoning" in api.optional_fields:
        notice = "This endpoint refuses to summarise the model's thinking, so none is shown."
        yield Remedy({"refused_fields": dialect.refused_fields | {"summary"}}, notice)
    if says(r"max_tokens") and (limit := _output_limit_in(complaint, api)):
        yield Remedy({"max_output_tokens": limit})

    if _images(request.messages):
        if says(TAKES_NO_IMAGES):
            yield Remedy(
                {"images": False}, "This model takes no images, so it gets a note in place of each."
            )
        if says(r"image|multimodal|\bvision|media.type"):
            yield _without(_images(_unanswered(request)), "the new image", rejected, dialect)
            yield _without(_images(request.messages), "the images", rejected, dialect)
    if reasoning := _reasoning(request, api):
        if says(REASONING_BLOCK):
            yield _without(reasoning, "the model's earlier thinking", rejected, dialect)
        if says(REASONING_FIELD) or says("reasoning_content"):
            notice = "This endpoint refuses its own reasoning, so that is no longer sent back."
            yield Remedy({"reasoning": False, "reasoning_required": False}, notice, is_guess=True)
    if request.tools and says(r"schema|tools.{0,30}parameters"):
        yield from _schema_remedies(rejected, dialect, request)
    for name in api.optional_fields:
        named = rf"(?<![a-z_])({name}|{FIELD_WORDS.get(name, name)})(?![a-z_])"
        # Other refusals mention `store` too, and without it OpenAI would keep the conversation.
        if says(_refuses(named) if name == "store" else named):
            notice = f"{rejected} Going on without `{name}`."
            yield Remedy({"refused_fields": dialect.refused_fields | {name}}, notice, is_guess=True)
    if request.tools and dialect.api != "messages" and says(NO_TOOLS):
        yield Remedy(
            AS_TEXT, "This endpoint rejects `tools`, so the model will write its calls as text."
        )
    # A profile may bear a provider's name, and lead to a gateway that lacks that provider's API.
    lacks_api = rejected.status == 405 or (rejected.status == 404 and not says(r"model|deployment"))
    if lacks_api and dialect.api in ("messages", "responses") and api.endpoint.provider != "openai":
        notice = f"{api.endpoint.host} has no {api.path}. Trying Chat Completions."
        yield Remedy({"api": "chat"}, notice, is_guess=True)


def _guesses(rejected: Rejected, api: WireApi, request: Request) -> Iterator[Remedy]:
    """What stays in the history would fail every later turn too, so each kind is tried without."""
    if rejected.status not in (400, 403, 500):
        return
    suspects = {
        "the new image": _images(_unanswered(request)),
        "the model's earlier thinking": _reasoning(request, api)
        if rejected.status == 400
        else set(),
        "the images": _images(request.messages),
    }
    for what, content in suspects.items():
        if api.dialect.images or "image" not in what:
            yield _without(content, what, rejected, api.dialect)


def _without(content: set[str], what: str, rejected: Rejected, dialect: Dialect) -> Remedy:
    change = {"refused_content": dialect.refused_content | content}
    return Remedy(change, f"{rejected} Trying without {what}.", is_guess=True)


def _schema_remedies(rejected: Rejected, dialect: Dialect, request: Request) -> Iterator[Remedy]:
    sent, complaint = [tool.name for tool in acceptable(request.tools, dialect)], rejected.complaint
    named = [name for name in sent if re.search(rf"['\"`]{re.escape(name)}\\?['\"`]", complaint)]
    if index := re.search(r"(?:tools|declarations)\W{1,4}(\d{1,3})(?!.*declarations)", complaint):
        named = named or sent[int(index[1]) :][:1]
    which = named[0] if named else "each tool"
    simplified = dialect.simplified_tools | set(named[:1] or sent)
    notice = f"{rejected} Trying a simpler schema for {which}."
    yield Remedy({"simplified_tools": simplified}, notice, is_guess=True)
    if named:
        dropped = dialect.dropped_tools | {which}
        yield Remedy(
            {"dropped_tools": dropped}, f"{rejected} Going on without {which}.", is_guess=True
        )


def _output_limit_in(complaint: str, api: WireApi) -> int:
    """As in "max_tokens: 64000 > 8192, which is the maximum allowed"."""
    asked = api.required_fields().get("max_tokens", 0)
    numbers = (int(number) for number in re.findall(r"(?<![\w.-])\d{4,6}\b", complaint))
    return max((number for number in numbers if number < asked), default=0)


def _unanswered(request: Request) -> list[Message]:
    newest_first = reversed(request.messages)
    return list(itertools.takewhile(lambda m: not isinstance(m, AssistantMessage), newest_first))


def _images(messages: Sequence[Message]) -> set[str]:
    return {fingerprint(image) for image in map(image_in, messages) if image}


def _reasoning(request: Request, api: WireApi) -> set[str]:
    replies = (m for m in request.messages if isinstance(m, AssistantMessage))
    return {fingerprint(m.private) for m in replies if m.private and m.origin == api.origin}
