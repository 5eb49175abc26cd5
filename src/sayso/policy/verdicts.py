"""The verdicts that no rule gives: those of the mode, and of sayso's own fixed checks."""

from sayso.protocol import Effect, Mode
from sayso.workspace.call import Verdict


def by_mode(effect: Effect, mode: Mode, reason: str = "") -> Verdict:
    return Verdict(effect, f"mode {mode}", reason, decided_by="mode")


def by_guard(effect: Effect, guard: str, reason: str) -> Verdict:
    return Verdict(effect, f"built-in: {guard}", reason, decided_by="guard")


PLAN = by_mode("deny", "plan", "Plan mode changes nothing. Describe the change instead.")
