"""Notices a turn that goes nowhere. The model gets one nudge, and then the turn is blocked."""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence

from sayso.events import Limit, ToolCall, ToolResult
from sayso.protocol import SaysoError

LONGEST_CYCLE = 4  # in steps
REPEATS_TO_NUDGE, REPEATS_TO_BLOCK = 3, 5
FAILURES_TO_NUDGE, FAILURES_TO_BLOCK = 4, 8
POLLING_PATIENCE = 10  # a step that waits may be repeated this many times as often
WAITS = re.compile(r"\b(sleep|wait)")


class Blocked(SaysoError):
    """The turn cannot go on: a limit, no progress, or an approval that nobody could give."""

    def __init__(self, reason: str, limit: Limit = "") -> None:
        super().__init__(reason)
        self.limit = limit


class LoopGuard:
    """Counts repeated steps, and failures in a row, over one turn."""

    def __init__(self) -> None:
        self._steps: deque[tuple[int, bool]] = deque(maxlen=LONGEST_CYCLE)
        self._echoes = [0] * (LONGEST_CYCLE + 1)  # steps in a row equal to the one N before
        self._failures: Counter[str] = Counter()

    def review(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> str:
        """Take in one step. Give a nudge for the model, or nothing, or raise Blocked."""
        repeats, failures = self._repeats(calls, results), self._failing(results)
        return repeats or failures

    def _repeats(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> str:
        asked = json.dumps([(call.name, call.arguments) for call in calls], sort_keys=True)
        step = hash((asked, json.dumps([result.result for result in results])))
        waited = all(result.status == "ok" for result in results) and (
            any(result.duration_ms >= 1000 for result in results)
            or any(WAITS.search(str(call.arguments.get("command"))) for call in calls)
        )
        earlier = list(self._steps)
        self._steps.append((step, waited))
        nudge = ""
        for length in range(1, len(earlier) + 1):
            self._echoes[length] = self._echoes[length] + 1 if earlier[-length][0] == step else 0
            polls = any(waits for _, waits in list(self._steps)[-length:])
            rounds = (1 + self._echoes[length] / length) / (POLLING_PATIENCE if polls else 1)
            what = f"the same {calls[0].name} call" if length == 1 else f"the same {length} steps"
            if rounds >= REPEATS_TO_BLOCK:
                raise Blocked(
                    f"No progress: the model kept repeating {what}, with the same result."
                )
            if rounds == REPEATS_TO_NUDGE and not nudge:
                nudge = (
                    f"You keep repeating {what}, and the result does not change. "
                    "Try another way, or tell the user what stops you."
                )
        return nudge

    def _failing(self, results: Sequence[ToolResult]) -> str:
        worked = {result.name for result in results if result.status == "ok"}
        errors = {r.name: r.result.get("error") for r in results if r.name not in worked}
        for name in worked:
            del self._failures[name]
        nudge = ""
        for name, error in errors.items():
            self._failures[name] += 1
            failed = f"{name} failed {self._failures[name]} times in a row."
            if self._failures[name] >= FAILURES_TO_BLOCK:
                raise Blocked(f"No progress: {failed} The last error: {error!s:.200}")
            if self._failures[name] == FAILURES_TO_NUDGE:
                nudge = f"{failed} Read its error and change your approach, or tell the user."
        return nudge
