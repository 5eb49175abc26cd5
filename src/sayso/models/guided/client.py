"""Puts one question to a small model, and holds its answer to a JSON schema."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sayso.events import Emit, Usage, ignore
from sayso.models import prices
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.apis.ollama import OllamaReply
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.base import Endpoint
from sayso.models.wire.transport import Transport
from sayso.protocol import Json

NO_THINKING = "/no_think"  # the switch that Qwen3 and SmolLM3 know
PICK_TOKENS = 100
YES, NO = "yes", "no"


class ChatLine(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class GuidedQuestion:
    """One request. `fixed` comes first: many share it, and it holds none of the user's words."""

    fixed: Sequence[ChatLine]
    lines: Sequence[ChatLine]
    max_tokens: int
    schema: Json | None = None
    temperature: float = 0
    stop: str = ""  # the reply ends before this text


@dataclass(frozen=True)
class NarrowQuestion:
    """A question that has a few answers to pick from."""

    instruction: str
    examples: Sequence[tuple[str, str]] = ()  # each a text, and its answer

    def lines(self) -> list[ChatLine]:
        form = f'Reply with {{"answer": ...}}. {NO_THINKING}'
        lines = [ChatLine("system", f"{self.instruction} {form}")]
        for text, answer in self.examples:
            lines += [ChatLine("user", text), ChatLine("assistant", json.dumps({"answer": answer}))]
        return lines


class GuidedClient:
    """Sends questions to one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.transport = Transport(endpoint)

    async def ask(self, question: GuidedQuestion, emit: Emit, show: Emit) -> PartialReply:
        """`show` gets the reply's text as it comes."""
        endpoint, schema = self.endpoint, question.schema
        messages = [line._asdict() for line in (*question.fixed, *question.lines)]
        body: Json = {"model": endpoint.model, "messages": messages, "stream": endpoint.stream}
        sampling: Json = {"temperature": question.temperature}
        if question.stop:
            sampling["stop"] = [question.stop]
        reader: type[ChatReply]
        if endpoint.api == "ollama":
            path, reader = "", OllamaReply
            options = sampling | {"num_predict": question.max_tokens}
            if endpoint.context_window:
                options["num_ctx"] = endpoint.context_window
            body |= {"options": options, "think": False} | ({"format": schema} if schema else {})
        else:
            path, reader = "/chat/completions", ChatReply
            body |= sampling | {"max_tokens": question.max_tokens}
            if endpoint.stream:
                body["stream_options"] = {"include_usage": True}
            if schema:
                named = {"name": "call", "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": named}
        reply = await self.transport.read(path, body, lambda: reader(show), emit)
        reply.finish()
        return reply

    def usage_of(self, reply: PartialReply) -> Usage:
        cost = prices.cost_of(self.endpoint, self.endpoint.model, reply)
        return Usage(reply.input_tokens, reply.output_tokens, reply.cached_tokens, cost)


class Asker:
    """Asks the questions behind one reply of the loop's, and adds up what they cost."""

    def __init__(self, client: GuidedClient, emit: Emit) -> None:
        self.client, self.emit = client, emit
        self.usage = Usage()

    async def ask(self, question: GuidedQuestion, show: Emit) -> PartialReply:
        reply = await self.client.ask(question, self.emit, show)
        self.usage += self.client.usage_of(reply)
        return reply

    async def pick(self, kind: NarrowQuestion, text: str, options: Sequence[str]) -> str:
        """One of the options: the last, if the model gives none of them."""
        schema: Json = {"type": "object", "properties": {"answer": {"enum": list(options)}}}
        schema |= {"required": ["answer"], "additionalProperties": False}
        asked = GuidedQuestion(kind.lines(), [ChatLine("user", text)], PICK_TOKENS, schema)
        reply = await self.ask(asked, ignore)
        with suppress(ValueError, LookupError, TypeError):
            return options[options.index(json.loads(reply.text)["answer"])]
        return options[-1]

    async def affirms(self, kind: NarrowQuestion, text: str) -> bool:
        return await self.pick(kind, text, (YES, NO)) == YES
