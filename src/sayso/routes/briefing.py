"""What the agent asks of the server in the course of a turn."""

from sayso.extensions.hooks import HookDecision
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal
from sayso.routes.extensions import conventions
from sayso.routes.mentions.attachments import attach
from sayso.routes.oversight import idle_rules
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.recall import recall
from sayso.undo.reminders import take_reminders
from sayso.workspace.call import ToolError


async def briefing(
    gate: Gate,
    caller: Caller,
    prompt: str,
    first: bool,
    window: int | None = None,
    known: tuple[str, ...] = (),
    delegated: bool = False,
) -> Json:
    """What goes with a prompt: `context` for the model, as {label, text}; `notices` for the user.

    If a hook refuses the prompt, the answer has only `blocked`, the reason.
    `first` is true when the model has had no briefing yet, or compaction has dropped it.
    `window` is the model's, in tokens. `known` is the memory that it already has.
    `delegated` is true for a sub-agent, whose prompt is not the user's.
    """
    hooked = (
        HookDecision()
        if delegated
        else await gate.hooks.run("UserPromptSubmit", caller, prompt=prompt)
    )
    if hooked.effect == "deny":
        return {"blocked": hooked.reason}
    context, notices = conventions(gate, caller, prompt, first, window)
    notices += idle_rules(gate, caller) if first else []
    if hooked.context:
        context.append({"label": "hook", "text": hooked.context})
    if hooked.notice:
        notices.append(hooked.notice)
    notices += gate.catalog.servers.notices(caller.conversation)
    if first and (servers := gate.catalog.servers.reminder()):
        context.append({"label": "mcp", "text": servers})
    if reminders := take_reminders(gate.workspace, caller.conversation):
        context.append({"label": "reverted", "text": "\n".join(reminders)})
    try:
        if recalled := recall(gate.workspace.part(Memory), prompt, caller, known, window):
            context.append({"label": "memory", "text": recalled})
    except OSError as error:
        notices.append(f"Memory is left out. {error}")
    if "@" in prompt:
        attached = await attach(gate, caller, prompt, window)
        context += attached.context
        notices += attached.notices
    return {"context": context, "notices": notices, "stop_hooks": gate.hooks.has("Stop")}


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
