"""Reads `--input-format stream-json`: messages, which wait their turn, and requests to stop."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator
from typing import NamedTuple

from sayso.protocol import Json, UsageError
from sayso.ui.context import Context
from sayso.ui.keyboard import LineReader

FORM = '{"type": "user", "message": {"role": "user", "content": "TEXT"}}'
MAX_WAITING = 100  # messages; past that, the pipe is left to fill


class PipedMessage(NamedTuple):
    """One prompt, and the images that came with it."""

    text: str
    images: list[Json]


async def piped_messages(context: Context) -> AsyncIterator[PipedMessage | UsageError]:
    """Each message, or what is wrong with its line. Stdin is read during turns too."""
    waiting: asyncio.Queue[PipedMessage | UsageError | None] = asyncio.Queue(MAX_WAITING)

    async def read() -> None:
        lines = LineReader(0)
        try:
            for number in itertools.count(1):
                if (line := await lines.read()) is None:
                    break
                if line and (taken := _take(context, line, number)):
                    await waiting.put(taken)
        except (UsageError, OSError) as error:
            await waiting.put(UsageError(str(error)))
        await waiting.put(None)

    reader = asyncio.create_task(read())
    try:
        while (message := await waiting.get()) is not None:
            yield message
    finally:
        reader.cancel()


def _take(context: Context, line: str, number: int) -> PipedMessage | UsageError | None:
    try:
        match json.loads(line):
            case {"type": "user", "message": {"content": str(text)}}:
                return _message([{"type": "text", "text": text}])
            case {"type": "user", "message": {"content": list(blocks)}}:
                return _message(blocks)
            case {"type": "control_request", "request_id": name, "request": {"subtype": asked}}:
                _control(context, name, asked)
                return None
        raise ValueError("it is no user message")
    except (ValueError, RecursionError) as error:
        return UsageError(f"Line {number} of the input was skipped: {error}. Send {FORM}.")


def _message(blocks: list[object]) -> PipedMessage:
    texts, images = [], []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "image", "source": {"media_type": str(kind), "data": str(data)}}:
                images.append({"media_type": kind, "data": data})
            case _:
                raise ValueError("a block is neither text nor a base64 image")
    text = "\n".join(texts).strip()
    if not (text or images):
        raise ValueError("the message is empty")
    return PipedMessage(text or "Look at this.", images)


def _control(context: Context, request_id: object, asked: object) -> None:
    """Every request is answered, since its sender waits."""
    response = {"subtype": "success", "request_id": request_id}
    if asked != "interrupt":
        response |= {"subtype": "error", "error": "The one control request is interrupt."}
    elif context.in_turn:
        context.interrupt()
    context.frontend.say_json({"type": "control_response", "response": response})
