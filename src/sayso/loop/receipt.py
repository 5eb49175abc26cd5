"""The line that ends a turn that changed files: which ones, and whether a check ran since."""

from sayso.client.tools import ServerError, ToolClient
from sayso.loop.turn import Turn
from sayso.protocol import Json

NAMED_FILES = 4
OUTCOMES = {"passed": "passed", "failed": "FAILED", "hidden": "ran, with its exit status hidden"}


async def receipt(turn: Turn, client: ToolClient) -> str:
    if turn.parent or not (turn.steps and turn.called):
        return ""
    commands = [turn.check, turn.settings.check]
    try:
        found = await client.ask_if_able(
            "evidence",
            turn.caller,
            conversation=turn.conversation.id,
            turn=turn.id,
            check_commands=commands,
        )
    except ServerError:
        return ""
    turn.changed = sorted(
        {row["path"] for row in found.get("files", []) + found.get("uncovered", [])}
    )
    return describe(turn.changed, found["checks"]) if turn.changed else ""


def describe(paths: list[str], checks: list[Json]) -> str:
    more = f" and {len(paths) - NAMED_FILES:,} more" if len(paths) > NAMED_FILES else ""
    since = "No check ran since."
    if checks and not checks[-1]["edited_after"]:
        since = f"Since then `{checks[-1]['command']:.60}` {OUTCOMES[checks[-1]['outcome']]}."
    return " ".join(f"Changed {', '.join(paths[:NAMED_FILES])}{more}. {since}".split())
