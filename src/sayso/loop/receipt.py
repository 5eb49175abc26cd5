"""The line that ends a turn that changed files: which ones, and whether a check ran since."""

from sayso.client.tools import ToolClient
from sayso.loop.turn import Turn
from sayso.protocol import SaysoError
from sayso.protocol.operations.changes import CheckRun, GatherEvidence, changed_paths

NAMED_FILES = 4
OUTCOMES = {"passed": "passed", "failed": "FAILED", "hidden": "ran, with its exit status hidden"}


async def receipt(turn: Turn, client: ToolClient) -> str:
    if turn.parent or not (turn.steps and turn.called):
        return ""
    commands = turn.check, turn.settings.check
    request = GatherEvidence(turn.conversation.id, turn.id, check_commands=commands)
    try:
        found = await client.ask(request, turn.caller)
    except SaysoError:
        return ""
    turn.changed = changed_paths(found)
    return describe(turn.changed, found["checks"]) if turn.changed else ""


def describe(paths: list[str], checks: list[CheckRun]) -> str:
    more = f" and {len(paths) - NAMED_FILES:,} more" if len(paths) > NAMED_FILES else ""
    since = "No check ran since."
    if checks and not checks[-1]["edited_after"]:
        since = f"Since then `{checks[-1]['command']:.60}` {OUTCOMES[checks[-1]['outcome']]}."
    return " ".join(f"Changed {', '.join(paths[:NAMED_FILES])}{more}. {since}".split())
