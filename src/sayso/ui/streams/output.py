"""The lines of `--output-format stream-json`: our events, with Claude Code's fields beside ours."""

from collections.abc import Iterator

from sayso.events import AssistantMessage, Event, Notice, ToolResult, UserMessage, Waiting
from sayso.protocol import Json
from sayso.protocol.results import result_text
from sayso.ui.cli import PERMISSION_MODES
from sayso.ui.context import Context


class EventLines:
    """Begins with a line about the run, which must wait until the tools are known."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._held: list[Event] | None = []  # None once that line is out

    def of(self, event: Event) -> Iterator[Json]:
        if isinstance(event, Waiting):
            return
        events: list[Event] = [event]
        if self._held is not None:
            self._held.append(event)
            if isinstance(event, Notice):
                return
            events, self._held = self._held, None
            yield self._init()
        common = {"session_id": self._context.agent.conversation.id}
        yield from (line | common for each in events for line in _lines(each))

    def _init(self) -> Json:
        agent, settings = self._context.agent, self._context.settings
        modes = (name for name, mode in PERMISSION_MODES.items() if mode == settings.mode)
        return {
            "type": "system",
            "subtype": "init",
            "session_id": agent.conversation.id,
            "cwd": str(settings.workspace),
            "model": agent.chosen_model.name if agent.chosen_model else "",
            "tools": agent.conversation.tool_names,
            "permissionMode": self._context.frontend.permission_mode or next(modes),
        }


def _lines(event: Event) -> Iterator[Json]:
    match event:
        case UserMessage():
            yield vars(event) | _message("user", _user_blocks(event))
        case AssistantMessage():
            yield vars(event) | _assistant_message(event)
        case ToolResult():
            yield vars(event)
            block = {
                "type": "tool_result",
                "tool_use_id": event.call_id,
                "content": result_text(event.name, event.result),
                "is_error": event.status != "ok",
            }
            # To scripts that read a user event's text, the label says that nobody typed this.
            yield vars(UserMessage("")) | {"label": "tool_result"} | _message("user", [block])
        case _:
            yield vars(event)


def _user_blocks(message: UserMessage) -> list[Json]:
    image = (
        [{"type": "image", "source": {"type": "base64"} | message.image}] if message.image else []
    )
    return [{"type": "text", "text": message.text}, *image]


def _assistant_message(reply: AssistantMessage) -> Json:
    blocks: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in reply.calls
    ]
    usage = {
        "input_tokens": reply.usage.input_tokens - reply.usage.cached_tokens,
        "cache_read_input_tokens": reply.usage.cached_tokens,
        "output_tokens": reply.usage.output_tokens,
    }
    stop = "tool_use" if reply.calls else "end_turn"
    return _message(
        "assistant", blocks, type="message", model=reply.model, stop_reason=stop, usage=usage
    )


def _message(role: str, blocks: list[Json], **more: object) -> Json:
    return {"message": {"role": role, "content": blocks, **more}, "parent_tool_use_id": None}
