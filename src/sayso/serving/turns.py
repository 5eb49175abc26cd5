"""What the agent asks of the server in the course of a turn."""

from sayso.protocol import Caller, Json, Refusal
from sayso.runtime.call import ToolError
from sayso.runtime.checkpoints.reminders import take_reminders
from sayso.runtime.gate import Gate


async def briefing(gate: Gate, caller: Caller, prompt: str, first: bool) -> Json:
    """What goes with a prompt: `context` for the model, as {label, text}; `notices` for the user.

    `first` is true when the model has had no briefing yet, or compaction has dropped it.
    """
    context: list[Json] = []
    notices: list[str] = []
    if reminders := take_reminders(gate.workspace, caller.conversation):
        context.append({"label": "reverted", "text": "\n".join(reminders)})
    return {"context": context, "notices": notices}


async def writers(gate: Gate, caller: Caller, calls: list[tuple[str, Json]]) -> Json:
    """Which of one reply's calls can change things, and so must not run beside the others."""

    async def acts(name: str, arguments: Json) -> bool:
        try:
            tool = await gate.catalog.find(name)
            verdict = gate.policy.judge(name, tool, tool.validate(arguments), caller)
        except (Refusal, ToolError):
            return False
        return verdict.writes or verdict.effect == "ask" or tool.risk == "write"

    return {"writers": [await acts(name, arguments) for name, arguments in calls]}


async def decline(gate: Gate, caller: Caller, name: str, arguments: Json, by: str) -> Json:
    """Audit a no. It is the one answer to an approval that sends no second call."""
    with gate.audit.recording(name, arguments, caller) as entry:
        entry.risk = (await gate.catalog.find(name)).risk
        entry.decision, entry.rule = "declined", by
        entry.result = {"error": "Not approved."}
    return {}
