"""The turn that a line of arithmetic takes, with no model."""

from sayso.events import AssistantMessage, ToolCall, UserMessage
from sayso.loop.calls import CallRunner
from sayso.loop.turn import Turn
from sayso.protocol import SaysoError
from sayso.protocol.builtin_calls import evaluate, evaluated_value


async def calculate(turn: Turn, line: str) -> str:
    """Stands in for the loop: one call, whose value is the answer."""
    call = ToolCall(f"call_{turn.id}", *evaluate(line.strip()))
    turn.emit(UserMessage(line, turn=turn.id, draft=turn.draft_id))
    turn.emit(AssistantMessage(calls=(call,)))
    result = await CallRunner(turn).run_one(call)
    if result.status in ("not_run", "unknown"):
        raise SaysoError(result.result["error"])
    answer = evaluated_value(result.result)
    if result.status != "ok":
        answer = f"[Error calling tool {call.name}: {result.result['error']}]"
    turn.emit(AssistantMessage(answer))
    return answer
