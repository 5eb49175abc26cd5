"""The guided method: a small model is asked one narrow question at a time, under a schema."""

import time

from sayso.events import AssistantMessage, Emit, ToolCall, ToolResult
from sayso.models.apis.drafts import new_call_id
from sayso.models.base import Endpoint, Model, Request
from sayso.models.guided import answers
from sayso.models.guided.asking import Asker, Lesson, Line
from sayso.models.guided.follow_ups import standalone
from sayso.models.guided.menu import Menu
from sayso.models.guided.plan import Pending, Plan, Stuck
from sayso.models.guided.turns import exchanges_in

MAX_REQUEST = 2000  # characters
MAX_TEXT_TOKENS = 600


class GuidedModel(Model):
    def __init__(self, endpoint: Endpoint, line: Line | None = None) -> None:
        self.name = endpoint.model
        self.line = line or Line(endpoint)

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        started, asker = time.monotonic(), Asker(self.line, emit)
        text, calls = "", list[ToolCall]()
        try:
            text = await _answer(asker, request)
        except Pending as pending:
            calls = [ToolCall(new_call_id(), pending.tool.name, call) for call in pending.calls]
        except Stuck as stuck:
            text = answers.say(asker, str(stuck))
        duration_ms = round((time.monotonic() - started) * 1000)
        return AssistantMessage(text, tuple(calls), asker.usage, self.name, duration_ms=duration_ms)

    async def context_window(self) -> None:
        """No prompt holds the whole conversation, so no conversation is too long."""

    async def warm_up(self) -> None:
        await self.line.transport.connect()

    async def disconnect(self) -> None:
        await self.line.transport.disconnect()


async def _answer(asker: Asker, request: Request) -> str:
    exchanges = exchanges_in(request.messages)
    if not request.tools or not exchanges:
        texts = [m.text for m in request.messages if not isinstance(m, ToolResult)]
        return await asker.write(
            Lesson(request.system, lasting=False), "\n\n".join(texts), MAX_TEXT_TOKENS
        )
    if len(exchanges[-1].request) > MAX_REQUEST:
        raise Stuck(f"The guided method takes requests of up to {MAX_REQUEST:,} characters.")
    menu = Menu(request.tools, asker)
    wish = await standalone(menu, exchanges)
    plan = Plan(menu, exchanges[-1].made)
    if not (outcomes := await plan.run(wish)):
        return await answers.chat(asker, exchanges)
    text = await answers.report(asker, wish, outcomes)
    if rest := plan.unheeded(wish):
        text += answers.say(asker, f'\n(This takes no account of "{rest}".)')
    return text
