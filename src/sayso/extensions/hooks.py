"""The user's hooks: which run for an event, and what they come to together."""

import asyncio
import hashlib
from dataclasses import dataclass, replace

from sayso.protocol import EFFECTS, Caller, Effect, Json, Refusal, as_json
from sayso.settings.hooks import EVENTS
from sayso.workspace.call import Verdict
from sayso.workspace.secrets import Secrets
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

MAX_CHARACTERS = 10_000  # of what hooks tell the model or the user


@dataclass(frozen=True)
class HookDecision:
    """What an event's hooks said. The strictest decides."""

    effect: Effect | None = None
    by: str = ""  # the hook that decided
    reason: str = ""
    updated_input: Json | None = None
    updated_by: str = ""
    context: str = ""  # for the model
    notice: str = ""  # for the user
    call_digest: str = ""

    @property
    def allowed_by(self) -> str:
        return self.by if self.effect == "allow" else ""

    def validate(self, tool: Tool, updated_input: Json) -> Json:
        try:
            return tool.validate(updated_input)
        except Refusal as refusal:
            raise Refusal(400, f"The updatedInput of {self.updated_by} fails. {refusal}") from None

    def tighten(self, verdict: Verdict) -> Verdict:
        """The policy's verdict, unless a hook is stricter."""
        if self.effect in ("deny", "ask") and verdict.effect != "deny":
            return replace(
                verdict,
                effect=self.effect,
                rule=self.by,
                reason=self.reason,
                always=(),
                decided_by="hook",
            )
        return verdict


class Hooks:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hooks = workspace.settings.hooks

    def has(self, event: str) -> bool:
        return any(hook.event == event and hook.command for hook in self._hooks)

    def notices(self) -> list[str]:
        idle = [hook.event for hook in self._hooks if hook.event not in EVENTS or not hook.command]
        runs = f"sayso runs only commands, on {', '.join(EVENTS)}"
        return [f"A hook on {event} is ignored: {runs}." for event in dict.fromkeys(idle)]

    async def before(
        self, caller: Caller, name: str, tool: Tool, arguments: Json, earlier: HookDecision | None
    ) -> HookDecision:
        """An approved call arrives twice. The second time, its `earlier` ruling stands."""
        if not self._hooks:
            return HookDecision()
        call = self._about(caller, name, arguments, tool.path)
        digest = hashlib.sha256(as_json([name, call["tool_input"]]).encode()).hexdigest()
        if earlier and earlier.call_digest == digest:
            return earlier
        return replace(await self.run("PreToolUse", caller, **call), call_digest=digest)

    async def after(
        self,
        caller: Caller,
        name: str,
        tool: Tool,
        arguments: Json,
        result: Json,
        before: HookDecision,
    ) -> Json:
        """What the hooks of both events add to a call's result."""
        if not self._hooks:
            return {}
        call = self._about(caller, name, arguments, tool.path)
        after = await self.run("PostToolUse", caller, **call, tool_response=result)
        change = before.updated_by and f"The arguments were changed by {before.updated_by}."
        objection = after.reason if after.effect == "deny" else ""
        added = {
            "hook_feedback": _joined(change, before.context, objection, after.context),
            "hook_notice": _joined(before.notice, after.notice),
        }
        return {field: text for field, text in added.items() if text}

    async def run(self, event: str, caller: Caller, **facts: object) -> HookDecision:
        """Run the event's hooks side by side, each command once."""
        tool = str(facts.get("tool_name", ""))
        due = {
            hook.command: hook
            for hook in self._hooks
            if hook.event == event and hook.command and (not tool or hook.matches(tool))
        }
        if not due:
            return HookDecision()
        from sayso.extensions.hook_command import HookReply, run_hook

        settings = self._workspace.settings
        facts |= {
            "session_id": caller.conversation,
            "transcript_path": "",  # the agent keeps it, perhaps on another machine
            "cwd": str(settings.workspace),
            "hook_event_name": event,
        }
        replies = await asyncio.gather(*(run_hook(hook, facts, settings) for hook in due.values()))
        decider = next((r for e in EFFECTS for r in replies if r.effect == e), HookReply())
        updater = next((r for r in replies if r.updated_input is not None), HookReply())
        reasons = _joined(*(reply.reason for reply in replies if reply.effect == decider.effect))
        lead = "Asked for" if decider.effect == "ask" else "Blocked"
        return HookDecision(
            decider.effect,
            decider.hook,
            self._fit_to_show(reasons or f"{lead} by {decider.hook}."),
            updater.updated_input,
            updater.hook,
            self._fit_to_show(_joined(*(reply.context for reply in replies))),
            self._fit_to_show(_joined(*(reply.notice for reply in replies))),
        )

    def _about(self, caller: Caller, name: str, arguments: Json, path: str) -> Json:
        if arguments.get(path):  # hooks expect it whole, and a link must not hide it from them
            arguments = arguments | {path: str(self._workspace.resolve(arguments[path]))}
        return {"tool_name": name, "tool_input": arguments, "tool_use_id": caller.call}

    def _fit_to_show(self, text: str) -> str:
        return self._workspace.part(Secrets).redact(text)[:MAX_CHARACTERS]


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))
