"""Runs the check commands and the Stop hooks, when the model thinks that it is done."""

from sayso.events import Notice, ToolCall, UserMessage
from sayso.loop.calls import CallRunner
from sayso.loop.guards import Blocked
from sayso.loop.turn import Turn
from sayso.protocol.operations.turns import RunStopHooks

OUTPUT_CHARACTERS = 6000
TIMEOUT_MS = 600_000
MAX_IDLE_FAILURES = 3  # with no call by the model between them
MAX_OBJECTIONS = 5  # by Stop hooks, in one turn
MAY_CHANGE_FILES = ("Bash", "Write", "Edit", "Task")


class Checks:
    def __init__(self, turn: Turn, calls: CallRunner) -> None:
        self.turn, self.calls = turn, calls
        self._failed_after: list[int] = []  # how many calls the model had made, at each failure
        self._objections = 0

    async def pass_all(self) -> bool:
        """If one fails, the model is told, and must go on."""
        if self.turn.parent or self.turn.unapproved:
            return True
        return await self._commands_pass() and await self._hooks_pass()

    async def _hooks_pass(self) -> bool:
        turn = self.turn
        if not turn.has_stop_hooks:
            return True
        said = await self.calls.client.ask(RunStopHooks(again=self._objections > 0), turn.caller)
        if said.get("notice"):
            turn.emit(Notice(said["notice"]))
        if not (objection := said.get("objection")):
            return True
        self._objections += 1
        if self._objections > MAX_OBJECTIONS:
            raise Blocked(f"A Stop hook still objects, after {MAX_OBJECTIONS} tries: {objection}")
        turn.emit(Notice(f"A Stop hook objects: {objection:.500}"))
        turn.emit(UserMessage(f"You are not done. The user's Stop hook says: {objection}", "hook"))
        return False

    async def _commands_pass(self) -> bool:
        turn, settings = self.turn, self.turn.settings
        if settings.mode == "plan":
            return True
        # A check that is set for good should not run after a mere question.
        wanted = settings.source("check") == "--check" or any(
            result.name in MAY_CHANGE_FILES for result in turn.results
        )
        if turn.check and not await self._passes(turn.check, users_own=False):
            return False
        return not (settings.check and wanted) or await self._passes(settings.check, users_own=True)

    async def _passes(self, command: str, users_own: bool) -> bool:
        turn = self.turn
        call = ToolCall(f"check_{turn.steps}", "Bash", {"command": command, "timeout": TIMEOUT_MS})
        result = await self.calls.run_one(call, approved=users_own)
        fields = result.result
        if fields.get("exit_code") == 0:
            return True
        if result.status not in ("ok", "failed"):
            raise Blocked(f"The check `{command}` did not run. {fields['error']}")
        self._failed_after.append(len(turn.results))
        if self._failed_after.count(len(turn.results)) >= MAX_IDLE_FAILURES:
            raise Blocked(f"The check `{command}` still fails, and the model has stopped trying.")
        output = "\n".join(str(fields.get(name, "")) for name in ("stdout", "stderr", "error"))
        text = (
            f"You are not done: `{command}` fails. Mend the cause, and do not weaken the check.\n"
            f"{output.strip()[-OUTPUT_CHARACTERS:]}"
        )
        turn.emit(UserMessage(text, "check"))
        return False
