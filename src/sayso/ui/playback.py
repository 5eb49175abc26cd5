"""Shows what a conversation did, through any front end, and runs nothing."""

from collections.abc import Sequence

from sayso.events import (
    AssistantMessage,
    CallStarted,
    Message,
    Stored,
    ToolCall,
    ToolResult,
    UserMessage,
)
from sayso.ui.frontend import Frontend
from sayso.ui.text import counted
from sayso.ui.trace.timeline import TimedEvent, Timeline, TracedCall

SHOWN_MESSAGES = 200


def play_back(timeline: Timeline, frontend: Frontend) -> None:
    for entry in timeline.entries:
        match entry:
            case TracedCall():
                _play_call(entry, frontend)
            case TimedEvent(event=UserMessage(label="") as prompt):
                frontend.say_prompt(prompt.text)
            case TimedEvent():
                frontend.show(entry.event)


def show_so_far(events: Sequence[Stored], frontend: Frontend) -> None:
    """The end of a conversation that is resumed, as it was said: a summary hides none of it."""
    messages = [event for event in events if isinstance(event, Message)]
    if (left_out := len(messages) - SHOWN_MESSAGES) > 0:
        frontend.note(f"{counted(left_out, 'earlier message')} not shown: see /replay.")
    calls: dict[str, ToolCall] = {}
    for message in messages[-SHOWN_MESSAGES:]:
        match message:
            case UserMessage(label=""):
                frontend.shortened.clear()
                frontend.say_prompt(message.text)
            case AssistantMessage():
                calls = {call.id: call for call in message.calls}
                if message.text.strip():
                    frontend.say_reply(message.text)
            case ToolResult() if message.call_id in calls:
                for event in (CallStarted(calls[message.call_id]), message):
                    frontend.shortened.follow(event)
                    frontend.show(event)


def _play_call(traced: TracedCall, frontend: Frontend) -> None:
    frontend.show(CallStarted(traced.call))
    if traced.approval:
        frontend.say_diff(traced.approval.preview)
    if traced.answer:
        frontend.say(f"Answered: {traced.answer.choice} {traced.answer.message}".strip())
    if traced.sub_agent:
        frontend.say("A sub-agent begins.")
        play_back(traced.sub_agent, frontend)
        frontend.say("The sub-agent has ended.")
    if traced.result:
        frontend.show(traced.result)
