"""The user's hooks: which run for an event, and what they come to together."""

import asyncio
import hashlib
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from sayso.extensions.hook_variables import unset_variables
from sayso.extensions.patch_updates import updated_patch
from sayso.policy.conditions import rule_may_cover
from sayso.protocol import EFFECTS, Caller, Effect, Json, Refusal, as_json
from sayso.protocol.builtin_calls import EDIT
from sayso.protocol.result_fields import HOOK_FEEDBACK, HOOK_NOTICE
from sayso.settings.hooks import Hook
from sayso.settings.unused import Unused, notices_of
from sayso.workspace.call import Verdict
from sayso.workspace.secrets import Secrets
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.extensions.hook_command import HookReply

MAX_CHARACTERS = 10_000  # of what hooks tell the model or the user
CLOSING_SECONDS = 2
GENERAL_ROLE = "general-purpose"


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

    @property
    def objection(self) -> str:
        return self.reason if self.effect == "deny" else ""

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
    """Runs one workspace's hooks."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hooks = workspace.settings.hooks
        self._done_once: set[tuple[str, Hook]] = set()  # with the conversation that it ran in
        self._in_background: set[asyncio.Task[object]] = set()

    def has(self, event: str) -> bool:
        return bool(self._of(event))

    def unused(self) -> list[Unused]:
        """Each hook that cannot run, and each key or variable that is lacking for one that can."""
        unused = []
        for found in self._workspace.settings.applied:
            for hook in found.value if found.name == "hooks" else ():
                if hook.problem:
                    outcome = ". Until then, the calls that it covers ask" * hook.guards_calls
                    unused.append(Unused("hook", str(hook), found.source, hook.problem + outcome))
                reason = "A hook takes no such key here"
                unused += (Unused("setting", key, found.source, reason) for key in hook.unused_keys)
                reason = "A hook gets no such variable here. Its stdin has the event, as JSON"
                unused += (
                    Unused("setting", name, found.source, reason) for name in unset_variables(hook)
                )
        return unused

    def notices(self) -> list[str]:
        return notices_of(self.unused())

    async def close(self) -> None:
        """A hook in the background gets a moment to finish, and is then stopped."""
        if self._in_background:
            _, late = await asyncio.wait(self._in_background, timeout=CLOSING_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def before(
        self, caller: Caller, name: str, tool: Tool, arguments: Json, earlier: HookDecision | None
    ) -> HookDecision:
        """An approved call arrives twice. The second time, its `earlier` decision stands."""
        if not self._hooks:
            return HookDecision()
        call = self._about(caller, name, tool, arguments)
        digest = hashlib.sha256(as_json([name, call["tool_input"]]).encode()).hexdigest()
        if earlier and earlier.call_digest == digest:
            return earlier
        hooks = self._for_call("PreToolUse", name, tool, arguments)
        said = await self._run(hooks, "PreToolUse", caller, call)
        if tool.stands_for and said.updated_input is not None and said.effect != "deny":
            patch = updated_patch(call["tool_input"], said.updated_input, said.updated_by)
            said = replace(said, updated_input=patch)
        return replace(said, call_digest=digest)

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
        call = self._about(caller, name, tool, arguments)
        hooks = self._for_call("PostToolUse", name, tool, arguments)
        after = await self._run(hooks, "PostToolUse", caller, call | {"tool_response": result})
        change = before.updated_by and f"The arguments were changed by {before.updated_by}."
        added = {
            HOOK_FEEDBACK: _joined(change, before.context, after.objection, after.context),
            HOOK_NOTICE: _joined(before.notice, after.notice),
        }
        return {field: text for field, text in added.items() if text}

    async def on_question(
        self, caller: Caller, name: str, tool: Tool, arguments: Json
    ) -> HookDecision:
        """Before the user is asked about a call. A hook may answer for them."""
        hooks = self._for_call("PermissionRequest", name, tool, arguments)
        call = self._about(caller, name, tool, arguments)
        return await self._run(hooks, "PermissionRequest", caller, call)

    async def run(
        self, event: str, caller: Caller, subject: str = "", **facts: object
    ) -> HookDecision:
        """Run the hooks of an event that is about no tool. `subject` is what matchers choose by."""
        hooks = [hook for hook in self._of(event) if not subject or hook.matches(subject)]
        return await self._run(hooks, event, caller, facts)

    async def notify(self, caller: Caller, kind: str, message: str) -> None:
        """Nothing waits for these hooks, which tell the user that they are needed."""
        hooks = [
            replace(h, in_background=True) for h in self._of("Notification") if h.matches(kind)
        ]
        facts = {"notification_type": kind, "title": "sayso", "message": message}
        await self._run(hooks, "Notification", caller, facts)

    def _of(self, event: str) -> list[Hook]:
        return [hook for hook in self._hooks if hook.event == event and not hook.problem]

    def _for_call(self, event: str, name: str, tool: Tool, arguments: Json) -> list[Hook]:
        """Before a call, that includes the hooks that cannot run: they make it ask."""
        guards = [hook for hook in self._hooks if hook.guards_calls]
        hooks = guards if event == "PreToolUse" else self._of(event)
        names = [name, EDIT, tool.stands_for(arguments).name] if tool.stands_for else [name]
        covers = partial(rule_may_cover, self._workspace, names[-1], tool, arguments)
        return [
            hook
            for hook in hooks
            if any(map(hook.matches, names)) and (not hook.condition or covers(hook.condition))
        ]

    async def _run(
        self, hooks: list[Hook], event: str, caller: Caller, facts: Json
    ) -> HookDecision:
        """Run the hooks side by side, each command once."""
        hooks = [hook for hook in hooks if (caller.conversation, hook) not in self._done_once]
        if not hooks:
            return HookDecision()
        from sayso.extensions.hook_command import run_hook

        self._done_once.update((caller.conversation, hook) for hook in hooks if hook.once)
        settings = self._workspace.settings
        facts = facts | {
            "session_id": caller.conversation,
            "transcript_path": "",  # the agent keeps it, perhaps on another machine
            "cwd": str(settings.workspace),
            "hook_event_name": event,
        }
        if caller.context:
            facts |= {"agent_id": caller.context, "agent_type": caller.role or GENERAL_ROLE}
        awaited = []
        for hook in dict.fromkeys(replace(hook, matcher="", condition="") for hook in hooks):
            running = run_hook(hook, facts, settings)
            if hook.in_background:
                self._in_background.add(task := asyncio.create_task(running))
                task.add_done_callback(self._in_background.discard)
            else:
                awaited.append(running)
        return self._decision_from(await asyncio.gather(*awaited))

    def _decision_from(self, replies: "list[HookReply]") -> HookDecision:
        from sayso.extensions.hook_command import HookReply

        strictest_first = (
            reply for effect in EFFECTS for reply in replies if reply.effect == effect
        )
        decider = next(strictest_first, HookReply())
        updater = next((reply for reply in replies if reply.updated_input is not None), HookReply())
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

    def _about(self, caller: Caller, name: str, tool: Tool, arguments: Json) -> Json:
        if tool.stands_for:
            name, arguments = tool.stands_for(arguments)
        # Hooks expect the whole path, and a link must not hide it from them.
        if path := arguments.get(tool.path):
            arguments = arguments | {tool.path: str(self._workspace.resolve(path))}
        return {"tool_name": name, "tool_input": arguments, "tool_use_id": caller.call}

    def _fit_to_show(self, text: str) -> str:
        return self._workspace.part(Secrets).redact(text)[:MAX_CHARACTERS]


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))
