"""Words for `sayso doctor`'s list of the user's rules, hooks, commands, skills and the rest."""

from collections.abc import Iterator
from typing import Literal

from sayso.protocol.operations.status import SetupItem
from sayso.ui.commands.table import COMMANDS

HEADINGS = {"instructions": "guidance", "MCP server": "MCP", "language server": "LSP"}
COUNTED_BY_FILE = ("rule", "hook")  # too many, or too long, to name
MAX_NAME = 70
MAX_NAMED = 50


def setup_lines(items: list[SetupItem]) -> Iterator[tuple[Literal["ok", "warn"], str, str]]:
    """For each kind, a line for what is in use, and one for each reason why some is not."""
    items = [_with_slash_clash(item) for item in items]
    for kind in dict.fromkeys(item["kind"] for item in items):
        heading = HEADINGS.get(kind, f"{kind}s")
        found = [item for item in items if item["kind"] == kind]
        if used := [item for item in found if not item["problem"]]:
            names = (item["place" if kind in COUNTED_BY_FILE else "name"] for item in used)
            listed = ", ".join(dict.fromkeys(names))
            yield "ok", heading, f"{len(used)} of {len(found)} in use: {listed}"
        groups: dict[tuple[str, str, str], list[str]] = {}
        for item in found:
            if item["problem"] or item["caveat"]:
                state = "Not used" if item["problem"] else "Used in part"
                key = state, item["place"], item["problem"] or item["caveat"]
                groups.setdefault(key, []).append(_short(item["name"]))
        for (state, place, reason), group in groups.items():
            where = f" ({place})" if place else ""
            # A whole file's rules wait for trust, and `sayso trust` lists them.
            listed = f"all {len(group)}" if len(group) > MAX_NAMED else ", ".join(group)
            yield "warn", heading, f"{state}: {listed}{where}. {reason}."


def _with_slash_clash(item: SetupItem) -> SetupItem:
    name = item["name"]
    is_taken = any(command.slash and command.name == name for command in COMMANDS)
    if item["kind"] not in ("command", "skill") or not is_taken:
        return item
    return item | {"caveat": f"sayso has its own /{name}, so type /project:{name}"}


def _short(name: str) -> str:
    line = " ".join(name.split())
    return line if len(line) <= MAX_NAME else f"{line[: MAX_NAME - 1]}…"
