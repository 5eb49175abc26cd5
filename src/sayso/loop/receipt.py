"""The line that ends a turn that changed files: which ones, and whether a check ran since."""

from sayso.loop.turn import Turn
from sayso.protocol import SaysoError
from sayso.protocol.operations.changes import CheckRun, GatherEvidence, changed_paths

MAX_NAMED = 4
QUOTED_CHARACTERS = 500
OUTCOMES = {
    "passed": "passed",
    "failed": "FAILED",
    "unfinished": "TIMED OUT",
    "hidden": "ran, with its exit status hidden",
}


async def receipt(turn: Turn) -> str:
    if not (turn.calls or (turn.steps and turn.checks)):
        return ""
    commands = tuple(check.command for check in turn.checks)
    request = GatherEvidence(turn.conversation.id, turn.id, check_commands=commands)
    try:
        found = await turn.client.ask(request, turn.caller)
    except SaysoError:
        return ""
    turn.changed = changed_paths(found)
    if not turn.checks:  # the model's own runs stand in
        turn.check_passed = _all_passed(found["checks"])
    sentences = [describe(turn.changed, found["checks"])] if turn.changed else []
    if commits := found.get("commits"):
        moved = [f"{what} to commit {commit:.7}" for what, commit in commits.items()]
        sentences.append(f"Moved {_first_few(moved)}.")
    if phrases := found.get("beyond_undo"):
        sentences.append(" ".join(f"Undo cannot take back {'; '.join(phrases)}.".split()))
    return " ".join(sentences)


def _all_passed(checks: list[CheckRun]) -> bool | None:
    """None if none has run since the last edit."""
    if any(check["still_fails"] for check in checks):
        return False
    fresh = (check for check in checks if not check["edited_after"])
    return any(check["outcome"] == "passed" for check in fresh) or None


def describe(paths: list[str], checks: list[CheckRun]) -> str:
    sentences = [f"Changed {_first_few(paths)}."]
    fresh = [check for check in checks if not check["edited_after"]]
    last_of_kind = {check["kind"]: check for check in fresh}
    shown = [check for check in fresh if check is last_of_kind[check["kind"]]]
    outcomes = [f"{_quoted(check)} {OUTCOMES[check['outcome']]}" for check in shown]
    sentences.append(f"Since then {', and '.join(outcomes)}." if shown else "No check ran since.")
    if failing := [check for check in checks if check["still_fails"] and check not in shown]:
        ending = f"{_quoted(failing[-1])} {OUTCOMES[failing[-1]['outcome']]}"
        sentences.append(f"Earlier, {ending}, and it has not passed since.")
    return " ".join(" ".join(sentences).split())


def _first_few(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def _quoted(check: CheckRun) -> str:
    command = check["command"].replace("\\\n", " ")
    return f"`{command[:QUOTED_CHARACTERS]}{'…' if len(command) > QUOTED_CHARACTERS else ''}`"
