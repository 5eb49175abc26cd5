"""The history as Chat Completions messages, in a form that the provider at hand accepts."""

from collections.abc import Iterator

from sayso.events import AssistantMessage
from sayso.models.apis import text_calls
from sayso.models.apis.encoding import NO_TEXT, HistoryStep, content_of, legal_name
from sayso.models.apis.images import EncodedImage
from sayso.models.wire.transport import compact
from sayso.protocol import Json
from sayso.providers import Dialect

UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


def translate(step: HistoryStep, dialect: Dialect) -> Iterator[Json]:
    if step.reply:
        yield _assistant(step.reply, step, dialect)
    said = [content_of(message, dialect) for message in step.said]
    results = [(message, *content_of(message, dialect)) for message in step.results]
    if not dialect.tools:
        said[:0] = [(text_calls.result_text(m.name, text), image) for m, text, image in results]
    else:
        for result, text, _ in results:
            yield {"role": "tool", "tool_call_id": step.id_of(result), "content": text}
        # A tool message cannot hold an image.
        said[:0] = [(f"The image from {m.name}:", image) for m, _, image in results if image]
        if dialect.alternating and results and said:
            yield {"role": "assistant", "content": "I have the results."}
    merged = dialect.alternating or not dialect.tools
    for parts in [said] if merged and said else [[part] for part in said]:
        yield _user(parts)


def _user(parts: list[tuple[str, EncodedImage | None]]) -> Json:
    text = "\n\n".join(text for text, _ in parts)
    images = [{"type": "image_url", "image_url": {"url": image.url}} for _, image in parts if image]
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *images] if images else text,
    }


def _assistant(reply: AssistantMessage, step: HistoryStep, dialect: Dialect) -> Json:
    message = _words_and_calls(reply, step, dialect)
    is_void = step.moved and _is_signed(step.private)
    private = step.private if dialect.reasoning and not is_void else {}
    if dialect.reasoning_required:
        message["reasoning_content"] = " "
    if dialect.thinking_parts and "thinking" in private:
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": private["thinking"]}]}]
        words = [{"type": "text", "text": message["content"]}] if message["content"] else []
        message["content"] = [*parts, *words]
    return message | {name: private[name] for name in REASONING_FIELDS if name in private}


def _is_signed(private: Json) -> bool:
    """Claude's thinking, through OpenRouter. Gemini's is bound to its call alone."""
    details = private.get("reasoning_details", ())
    return any(d.get("signature") or "anthropic" in str(d.get("format")) for d in details)


def _words_and_calls(reply: AssistantMessage, step: HistoryStep, dialect: Dialect) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if not reply.calls:
        return message if reply.text.strip() else message | {"content": NO_TEXT}
    if not dialect.tools:
        return message | {"content": text_calls.reply_text(reply)}

    extras = step.private.get("extra_content")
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
