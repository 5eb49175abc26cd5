"""Puts one narrow question to the model, and holds its answer to a JSON schema."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sayso.events import Emit, Usage, ignore
from sayso.models import prices
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.apis.ollama import OllamaReply
from sayso.models.base import Endpoint, ModelError
from sayso.models.wire.transport import Transport, compact
from sayso.protocol import Json

MAX_REMEMBERED = 512


@dataclass(frozen=True)
class FewShotPrompt:
    """The start of a prompt, which many questions share: an instruction, and worked examples."""

    instruction: str
    examples: Sequence[tuple[str, Json | str]] = ()
    lasting: bool = True  # worth keeping on disk, and free of the user's words

    def messages(self, question: str) -> list[Json]:
        said = [("system", self.instruction)]
        for asked, answer in self.examples:
            text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
            said += [("user", asked), ("assistant", text)]
        return [{"role": role, "content": text} for role, text in [*said, ("user", question)]]


class GuidedClient:
    """Sends the guided method's questions to one endpoint, and remembers the answers."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.transport = Transport(endpoint)
        self.remembered: dict[str, Json] = {}  # each step of a turn asks the earlier steps' again

    async def send(
        self, prompt: FewShotPrompt, question: str, schema: Json | None, max_tokens: int, emit: Emit
    ) -> ChatReply:
        """Plain text is emitted as it comes; an answer under a schema is not."""
        endpoint = self.endpoint
        body = {"model": endpoint.model, "messages": prompt.messages(question)}
        options: Json = {"stream": endpoint.stream}
        reply: type[ChatReply]
        if endpoint.api == "ollama":
            path, reply = "", OllamaReply
            options["options"] = {"temperature": 0, "num_predict": max_tokens}
            options |= {"format": schema} if schema else {}
        else:
            path, reply = "/chat/completions", ChatReply
            options |= {"temperature": 0, "max_tokens": max_tokens}
            options |= {"stream_options": {"include_usage": True}} if endpoint.stream else {}
            if schema:
                named = {"name": "answer", "schema": schema}
                options["response_format"] = {"type": "json_schema", "json_schema": named}
        show = ignore if schema else emit
        return await self.transport.read(path, body | options, lambda: reply(show), emit)


class Asker:
    """Asks the questions behind one reply, and adds up what they cost."""

    def __init__(self, client: GuidedClient, emit: Emit) -> None:
        self.client, self.emit = client, emit
        self.usage = Usage()

    async def ask(
        self,
        prompt: FewShotPrompt,
        question: str,
        fields: Json,
        required: list[str],
        max_tokens: int,
    ) -> Json:
        """An object with these fields, each given by its schema."""
        schema: Json = {"type": "object", "properties": fields, "required": required}
        schema["additionalProperties"] = False
        remembered, key = self.client.remembered, compact([prompt.messages(question), schema])
        if key not in remembered:
            reply = await self._send(prompt, question, schema, max_tokens)
            if len(remembered) >= MAX_REMEMBERED:
                del remembered[next(iter(remembered))]
            remembered[key] = self._parsed(reply, required)
        return {name: value for name, value in remembered[key].items() if name in fields}

    async def pick(
        self, prompt: FewShotPrompt, question: str, field: str, options: list[str]
    ) -> str:
        if len(options) == 1:
            return options[0]
        fields = {field: {"type": "string", "enum": options}}
        picked = (await self.ask(prompt, question, fields, [field], 80))[field]
        if picked not in options:
            raise self._ignored_schema()
        return str(picked)

    async def write(self, prompt: FewShotPrompt, question: str, max_tokens: int) -> str:
        reply = await self._send(prompt, question, None, max_tokens)
        reply.show()
        if not reply.text.strip():
            raise ModelError(f"{self.client.endpoint.model} sent an empty reply. Try other words.")
        return reply.text

    async def _send(
        self, prompt: FewShotPrompt, question: str, schema: Json | None, max_tokens: int
    ) -> ChatReply:
        reply = await self.client.send(prompt, question, schema, max_tokens, self.emit)
        counts = reply.input_tokens, reply.output_tokens, reply.cached_tokens
        endpoint = self.client.endpoint
        self.usage += Usage(*counts, prices.cost_of(endpoint, endpoint.model, reply))
        return reply

    def _parsed(self, reply: ChatReply, required: list[str]) -> Json:
        try:
            answer = json.loads(reply.text, strict=False)
        except (ValueError, RecursionError):
            if reply.ending == "length" and reply.text.lstrip().startswith("{"):
                raise ModelError(
                    f"{self.client.endpoint.model} did not finish its call, so nothing ran. "
                    "Ask for less at once, or use a larger model."
                ) from None
            answer = None
        if not isinstance(answer, dict) or not answer.keys() >= set(required):
            raise self._ignored_schema()
        return answer

    def _ignored_schema(self) -> ModelError:
        return ModelError(
            f"{self.client.endpoint.host} did not keep to the JSON schema that it was given. "
            "The guided method needs a server that enforces one, such as llama.cpp, Ollama or vLLM."
        )
