"""The guided method: a small model is asked one narrow question at a time, under a schema."""

import time

from sayso.events import AssistantMessage, Emit, ToolCall, ToolResult
from sayso.models.apis.partial_reply import new_call_id
from sayso.models.base import Endpoint, ListedModel, Model, Request
from sayso.models.guided import answers
from sayso.models.guided.asking import Asker, FewShotPrompt, GuidedClient
from sayso.models.guided.chain import CallChain, CallsNeeded, CannotServe
from sayso.models.guided.follow_ups import standalone
from sayso.models.guided.menu import ToolMenu
from sayso.models.guided.turns import exchanges_in
from sayso.models.listing import list_models

MAX_REQUEST = 2000  # characters
MAX_TEXT_TOKENS = 600


class GuidedModel(Model):
    """Builds each reply from a small model's answers to narrow questions."""

    def __init__(self, endpoint: Endpoint, client: GuidedClient | None = None) -> None:
        self.name = endpoint.model
        self.client = client or GuidedClient(endpoint)

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        started, asker = time.monotonic(), Asker(self.client, emit)
        text, calls = "", list[ToolCall]()
        try:
            text = await _answer(asker, request)
        except CallsNeeded as pending:
            calls = [ToolCall(new_call_id(), pending.tool.name, call) for call in pending.calls]
        except CannotServe as stuck:
            text = answers.say(asker, str(stuck))
        duration_ms = round((time.monotonic() - started) * 1000)
        return AssistantMessage(text, tuple(calls), asker.usage, self.name, duration_ms=duration_ms)

    async def context_window(self) -> None:
        """No prompt holds the whole conversation, so no conversation is too long."""

    async def others(self) -> list[ListedModel]:
        return await list_models(self.client.transport)

    async def warm_up(self) -> None:
        await self.client.transport.connect()

    async def disconnect(self) -> None:
        await self.client.transport.disconnect()


async def _answer(asker: Asker, request: Request) -> str:
    exchanges = exchanges_in(request.messages)
    if not request.tools or not exchanges:
        texts = [m.text for m in request.messages if not isinstance(m, ToolResult)]
        return await asker.write(
            FewShotPrompt(request.system, lasting=False), "\n\n".join(texts), MAX_TEXT_TOKENS
        )
    if len(exchanges[-1].request) > MAX_REQUEST:
        raise CannotServe(f"The guided method takes requests of up to {MAX_REQUEST:,} characters.")
    menu = ToolMenu(request.tools, asker)
    wish = await standalone(menu, exchanges)
    chain = CallChain(menu, exchanges[-1].made)
    if not (outcomes := await chain.run(wish)):
        return await answers.chat(asker, exchanges)
    text = await answers.report(asker, wish, outcomes)
    if rest := chain.unheeded(wish):
        text += answers.say(asker, f'\n(This takes no account of "{rest}".)')
    return text
