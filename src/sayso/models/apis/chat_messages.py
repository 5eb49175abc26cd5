"""The history as Chat Completions messages, in a form that the provider at hand accepts."""

from collections.abc import Iterator

from sayso.events import AssistantMessage
from sayso.models.apis import text_calls
from sayso.models.apis.encoding import NO_TEXT, HistoryStep, image_of, legal_name, text_of
from sayso.models.wire.transport import compact
from sayso.protocol import Json
from sayso.providers import Dialect

UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


def translate(step: HistoryStep, dialect: Dialect) -> Iterator[Json]:
    if step.reply:
        yield _assistant(step.reply, step, dialect)
    said = [(text_of(m, dialect.images), image_of(m)) for m in step.said]
    results = [(m, text_of(m, dialect.images), image_of(m)) for m in step.results]
    if not dialect.tools:
        said[:0] = [(text_calls.result_text(m.name, text), image) for m, text, image in results]
    else:
        for result, text, _ in results:
            call_id = step.ids.get(result.call_id, result.call_id)
            yield {"role": "tool", "tool_call_id": call_id, "content": text}
        if dialect.images:  # which a tool message cannot hold
            said[:0] = [(f"The image from {m.name}:", image) for m, _, image in results if image]
        if dialect.alternating and results and said:
            yield {"role": "assistant", "content": "I have the results."}
    merged = dialect.alternating or not dialect.tools
    for parts in [said] if merged and said else [[part] for part in said]:
        yield _user(parts, dialect)


def _user(parts: list[tuple[str, str]], dialect: Dialect) -> Json:
    text = "\n\n".join(text for text, _ in parts)
    images = [{"type": "image_url", "image_url": {"url": url}} for _, url in parts if url]
    if images and dialect.images:
        return {"role": "user", "content": [{"type": "text", "text": text}, *images]}
    return {"role": "user", "content": text}


def _assistant(reply: AssistantMessage, step: HistoryStep, dialect: Dialect) -> Json:
    private = reply.private if step.own else {}
    message: Json = {"role": "assistant", "content": reply.text}
    if dialect.reasoning_required:
        message["reasoning_content"] = " "
    message |= {name: private[name] for name in REASONING_FIELDS if name in private}
    if not reply.calls:
        return message if reply.text.strip() else message | {"content": NO_TEXT}
    if not dialect.tools:
        return message | {"content": text_calls.reply_text(reply)}

    extras = private.get("extra_content")
    if not extras and dialect.signed_calls:
        extras = dict.fromkeys(step.ids, UNSIGNED)
    message["content"] = reply.text if reply.text.strip() else None
    message["tool_calls"] = [
        {
            "id": step.ids[call.id],
            "type": "function",
            "function": {"name": legal_name(call), "arguments": compact(call.arguments)},
        }
        | ({"extra_content": extras[call.id]} if extras and call.id in extras else {})
        for call in reply.calls
    ]
    return message
