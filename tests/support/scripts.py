"""A scripted model: in process for the Agent, and over HTTP for the real program."""

import inspect
import itertools
import json
from dataclasses import replace

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from sayso.events import AssistantMessage, TextDelta, ToolCall, ToolResult
from sayso.models.base import Model

_ids = itertools.count(1)


def call(tool, /, **arguments):
    return ToolCall(f"call_{next(_ids)}", tool, arguments)


def calls(*tool_calls, text=""):
    return AssistantMessage(text, tool_calls)


def says(text, **fields):
    return AssistantMessage(text, **fields)


def assert_calls_keep_their_results(messages):
    open_calls = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call_id == open_calls.pop(0)
        else:
            assert not open_calls
            open_calls = (
                [c.id for c in message.calls] if isinstance(message, AssistantMessage) else []
            )
    assert not open_calls


def _as_message(step):
    if isinstance(step, str):
        return says(step)
    return calls(step) if isinstance(step, ToolCall) else step


class ScriptedModel(Model):
    """Each step is text, a call, a message, an error to raise, or a function of the request."""

    name = "scripted"

    def __init__(self, *steps, window=None):
        self.steps, self.window, self.requests = list(steps), window, []

    async def reply(self, request, emit):
        self.requests.append(replace(request, messages=list(request.messages)))
        assert self.steps, "the script has run out"
        step = self.steps.pop(0)
        step = step(request) if callable(step) else step
        step = await step if inspect.isawaitable(step) else step
        if isinstance(step, Exception):
            raise step
        message = _as_message(step)
        if message.text:
            emit(TextDelta(message.text))
        return replace(message, model=self.name)

    async def context_window(self):
        return self.window

    async def disconnect(self):
        pass

    @property
    def results_seen(self):
        return [m for m in self.requests[-1].messages if isinstance(m, ToolResult)]


class ScriptedEndpoint:
    """The same steps as a Chat Completions service. A step may also be a Starlette response."""

    def __init__(self):
        self.steps, self.requests, self.url = [], [], ""
        self.app = Starlette(routes=[Route("/v1/chat/completions", self._answer, methods=["POST"])])

    def script(self, *steps):
        self.steps += steps

    @property
    def variables(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_MODEL": "scripted"}

    async def _answer(self, request):
        self.requests.append(body := await request.json())
        if not self.steps:
            return JSONResponse({"error": {"message": "the script has run out"}}, 400)
        step = self.steps.pop(0)
        step = step(body) if inspect.isfunction(step) else step
        step = _as_message(await step if inspect.isawaitable(step) else step)
        if not isinstance(step, AssistantMessage):
            return step
        message = {"role": "assistant", "content": step.text}
        if step.calls:
            message["tool_calls"] = [
                {
                    "index": index,
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for index, call in enumerate(step.calls)
            ]
        choice = {"index": 0, "finish_reason": "tool_calls" if step.calls else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        if not body.get("stream"):
            return JSONResponse({"choices": [choice | {"message": message}], "usage": usage})
        chunks = [{"choices": [choice | {"delta": message}]}, {"choices": [], "usage": usage}]
        lines = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]
        return StreamingResponse(iter(lines), media_type="text/event-stream")
