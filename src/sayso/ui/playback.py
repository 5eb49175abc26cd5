"""Shows what a conversation did, through any front end, and runs nothing."""

from sayso.events import CallStarted, UserMessage
from sayso.ui.frontend import Frontend
from sayso.ui.trace.timeline import TimedEvent, Timeline, TracedCall


def play_back(timeline: Timeline, frontend: Frontend) -> None:
    for entry in timeline.entries:
        match entry:
            case TracedCall():
                _play_call(entry, frontend)
            case TimedEvent(event=UserMessage(label="") as prompt):
                frontend.say(f"> {prompt.text}")
            case TimedEvent():
                frontend.show(entry.event)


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
