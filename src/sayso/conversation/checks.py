"""Runs the check commands when the model thinks that it is done."""

from sayso.conversation.calls import CallRunner
from sayso.conversation.guards import Blocked
from sayso.conversation.turn import Turn
from sayso.events import ToolCall, UserMessage

OUTPUT_CHARACTERS = 6000
TIMEOUT_MS = 600_000
MAX_IDLE_FAILURES = 3  # with no call by the model between them
MAY_CHANGE_FILES = ("Bash", "Write", "Edit", "Task")


class Checks:
    def __init__(self, turn: Turn, calls: CallRunner) -> None:
        self.turn, self.calls = turn, calls
        self._failed_after: list[int] = []  # how many calls the model had made, at each failure

    async def pass_all(self) -> bool:
        """If one fails, the model is told, and must go on."""
        turn, settings = self.turn, self.turn.settings
        if turn.parent or turn.unapproved or settings.mode == "plan":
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
