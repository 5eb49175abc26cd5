"""The tools that the agent runs itself, since they need a model or the conversation."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from sayso.client.tools import ToolClient
from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log
from sayso.events import (
    AssistantMessage,
    CallStarted,
    Event,
    Notice,
    OutputDelta,
    Spent,
    ToolCall,
    TurnEnded,
)
from sayso.loop.turn import Turn
from sayso.protocol import Json, Refusal, ToolSpec

Work = Callable[[Turn, str], Awaitable[TurnEnded]]
TEXT = {"type": "string"}
MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
MAX_FOUND, MAX_NAMED = 6, 300
SUB_AGENT_NOTE = "Another agent gave you this task. It sees only your last message: report in full."


def _takes(required: Sequence[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


_TODO = _takes(["content", "status"], content=TEXT, activeForm=TEXT, status={"enum": list(MARKS)})
SPECS = (
    ToolSpec(
        "TodoWrite",
        "Show the user your to-do list for a task of several steps. Send the whole list each time.",
        _takes(["todos"], todos={"type": "array", "items": _TODO}),
    ),
    ToolSpec(
        "Task",
        "Hand a search or a sub-task to a sub-agent that sees only your prompt. Gives its report.",
        _takes(["prompt"], description=TEXT, prompt=TEXT),
    ),
    ToolSpec(
        "find_tools",
        "Get the schemas of more tools, by keywords: a web browser, and the user's MCP servers.",
        _takes(["query"], query=TEXT),
    ),
    ToolSpec(
        "use_tool",
        "Call a tool that find_tools gave.",
        _takes(["name"], name=TEXT, arguments={"type": "object"}),
    ),
)


def tools_to_list(served: Sequence[ToolSpec], turn: Turn) -> tuple[ToolSpec, ...]:
    """The model's fixed list. Ours serve coding work, so they join only a server that has files."""
    names = {spec.name for spec in served}
    barred = names | ({"Task"} if turn.parent else set())
    own = [spec for spec in SPECS if "Read" in names and spec.name not in barred]
    return (*(spec for spec in served if not spec.on_demand), *own)


def unwrapped(call: ToolCall) -> ToolCall:
    """Some providers let a model name listed tools only, so `use_tool` stands for the others."""
    name, arguments = call.arguments.get("name"), call.arguments.get("arguments") or {}
    if call.name == "use_tool" and isinstance(name, str) and isinstance(arguments, dict):
        return replace(call, name=name, arguments=arguments)
    return call


class OwnTools:
    def __init__(self, client: ToolClient, turn: Turn, work: Work) -> None:
        self.client, self.turn, self.work = client, turn, work

    def offers(self, name: str) -> bool:
        prefix = self.turn.conversation.prefix
        return any(spec.name == name and prefix and spec in prefix.tools for spec in SPECS)

    async def run(self, call: ToolCall) -> Json:
        for rule in self.turn.settings.rules:
            if rule.effect == "deny" and rule.text.lower() == call.name.lower():
                raise Refusal(403, f"{call.name} is denied by {rule.source}.")
        match call.name, call.arguments:
            case "TodoWrite", {"todos": list(todos)} if all(map(_is_todo, todos)):
                self.turn.emit(
                    Notice("\n".join(f"{MARKS[t['status']]} {t['content']}" for t in todos))
                )
                return {"open": sum(todo["status"] != "completed" for todo in todos)}
            case "Task", {"prompt": str(prompt)} if prompt.strip():
                return await self._delegate(call.id, prompt)
            case "find_tools", {"query": str(query)}:
                listed = self.turn.conversation.tool_names
                served = await self.client.specs(wait=True)
                return _find(query, [spec for spec in served if spec.name not in listed])
        schema = next(spec.parameters for spec in SPECS if spec.name == call.name)
        raise Refusal(400, f"Bad arguments. {call.name} takes {schema}.")

    async def _delegate(self, call_id: str, prompt: str) -> Json:
        parent = self.turn

        def relay(event: Event) -> None:
            if isinstance(event, AssistantMessage | Spent):
                parent.emit(Spent(event.usage, "sub-agent"))
            elif isinstance(event, CallStarted):
                line = f"{event.call.name} {event.call.arguments!s:.200}\n"
                parent.emit(OutputDelta(call_id, line))
            elif isinstance(event, Notice):
                parent.emit(event)

        conversation = Conversation(Log.new_in(parent.conversation.log.path.with_suffix(".tasks")))
        conversation.attachments.append(("note", SUB_AGENT_NOTE))
        try:
            ended = await self.work(
                Turn(conversation, lambda: parent.settings, relay, parent), prompt
            )
        finally:
            conversation.log.close()
        return {"report": ended.answer} | ({"error": ended.reason} if ended.reason else {})


def _is_todo(todo: object) -> bool:
    return isinstance(todo, dict) and "content" in todo and str(todo.get("status")) in MARKS


def _find(query: str, specs: Sequence[ToolSpec]) -> Json:
    words = re.findall(r"[^\W_]{2,}", query.lower())

    def score(spec: ToolSpec) -> int:
        name, description = spec.name.lower(), spec.description.lower()
        return 100 * (name in query.lower()) + sum(
            3 * (w in name) + (w in description) for w in words
        )

    found = sorted(filter(score, specs), key=score, reverse=True)[:MAX_FOUND]
    others = [spec.name for spec in specs if spec not in found]
    return {
        "tools": [spec.schema["function"] for spec in found],
        "other_names": others[: MAX_FOUND * 3 if found else MAX_NAMED],
    }
