"""Runs the check commands and the Stop hooks, when the model thinks that it is done."""

from sayso.events import Notice, ToolCall, UserMessage
from sayso.loop.answer_format import AnswerFormat
from sayso.loop.calls import CallRunner
from sayso.loop.guards import Blocked
from sayso.loop.role import TurnCheck
from sayso.loop.turn import Turn
from sayso.protocol import ToolKind
from sayso.protocol.builtin_calls import command_output, exit_status, run_command
from sayso.protocol.operations.changes import ListChanges, changed_paths
from sayso.protocol.operations.turns import RunStopHooks
from sayso.settings import Settings

OUTPUT_CHARACTERS = 6000
TIMEOUT_MS = 600_000
MAX_IDLE_FAILURES = 3  # with no call by the model between them
MAX_OBJECTIONS = 5  # by Stop hooks, in one turn
WORKING_KINDS: tuple[ToolKind, ...] = ("edit", "command", "delegate")


def checks_for(settings: Settings, extra: str) -> tuple[TurnCheck, ...]:
    """A turn's own check, such as that of a plan's step, and then the user's."""
    checks = (
        TurnCheck(extra, by_user=False, always=True),
        TurnCheck(settings.check, by_user=True, always=settings.is_from_flag("check")),
    )
    return tuple(check for check in checks if check.command)


class Checks:
    """Decides whether a turn may end."""

    def __init__(self, turn: Turn, calls: CallRunner) -> None:
        self.turn, self.calls = turn, calls
        self._failed_after: list[int] = []  # how many calls the model had made, at each failure
        self._objections = 0
        self._format = AnswerFormat(turn)

    async def pass_all(self, answer: str) -> bool:
        """If one fails, the model is told, and must go on."""
        if self.turn.obstacle:
            raise Blocked(self.turn.obstacle)
        passes = await self._commands_pass() and await self._hooks_pass()
        return passes and self._format.accepts(answer)

    async def _hooks_pass(self) -> bool:
        turn = self.turn
        if not turn.has_stop_hooks:
            return True
        said = await turn.client.ask(RunStopHooks(again=self._objections > 0), turn.caller)
        if said["notice"]:
            turn.emit(Notice(said["notice"]))
        if not (objection := said["objection"]):
            return True
        self._objections += 1
        if self._objections > MAX_OBJECTIONS:
            raise Blocked(f"A Stop hook still objects, after {MAX_OBJECTIONS} tries: {objection}")
        turn.emit(Notice(f"A Stop hook objects: {objection:.500}"))
        turn.emit(UserMessage(f"You are not done. The user's Stop hook says: {objection}", "hook"))
        return False

    async def _commands_pass(self) -> bool:
        if self.turn.settings.mode == "plan":
            return True
        for check in self.turn.checks:
            if (check.always or await self._has_worked()) and not await self._passes(check):
                return False
        return True

    async def _has_worked(self) -> bool:
        """Whether the turn did more than answer a question."""
        turn = self.turn
        if any(call.kind in WORKING_KINDS for call in turn.calls):
            return True
        if not turn.calls:
            return False
        # Any tool of the user's or of an MCP server may have changed files.
        request = ListChanges(turn=turn.id, diffs=False)
        changes = await turn.client.ask_if_offered(request, turn.caller)
        return bool(changes and changed_paths(changes))

    async def _passes(self, check: TurnCheck) -> bool:
        turn, command = self.turn, check.command
        name, arguments = run_command(command, TIMEOUT_MS)
        call = ToolCall(f"check_{turn.steps}", name, arguments, kind="command", is_check=True)
        result = await self.calls.run_one(call, approved=check.by_user)
        turn.check_passed = exit_status(result.result) == 0
        if turn.check_passed:
            return True
        if result.status == "refused":  # its error is advice for the model
            raise Blocked(f"The check `{command}` did not run. It was not approved.")
        if result.status not in ("ok", "failed"):
            raise Blocked(f"The check `{command}` did not run. {result.result['error']}")
        self._failed_after.append(len(turn.calls))
        if self._failed_after.count(len(turn.calls)) >= MAX_IDLE_FAILURES:
            raise Blocked(f"The check `{command}` still fails, and the model has stopped trying.")
        text = (
            f"You are not done: `{command}` fails. Mend the cause, and do not weaken the check.\n"
            f"{command_output(result.result).strip()[-OUTPUT_CHARACTERS:]}"
        )
        turn.emit(UserMessage(text, "check"))
        return False
