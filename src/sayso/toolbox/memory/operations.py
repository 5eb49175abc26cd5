"""What the agent, and the user's own commands, ask of the project's memory."""

from typing import Literal

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.page import Page, blocks_of, entries_of, entry_of

Kind = Literal["notes", "summaries"]


def read(gate: Gate, caller: Caller) -> Json:
    pages = gate.workspace.part(Memory).pages
    texts = {kind: page.read() for kind, page in pages.items()}
    return {kind: {"text": text, "entries": entries_of(text)} for kind, text in texts.items()}


def note(gate: Gate, caller: Caller, text: str) -> Json:
    """Save a note that the user typed, which needs no approval."""
    memory = gate.workspace.part(Memory)
    memory.add_note(saved := memory.as_note(text))
    return {"remembered": saved}


def summarise(gate: Gate, caller: Caller, request: str, answer: str, changed: list[str]) -> Json:
    gate.workspace.part(Memory).add_turn(caller.conversation, request, answer, changed)
    return {}


def rewrite(gate: Gate, caller: Caller, kind: Kind, was: str, text: str, backup: bool) -> Json:
    """Put `text` in the place of `was`. Entries that were saved meanwhile are kept."""
    page = gate.workspace.part(Memory).pages[kind]
    with page.changing() as blocks:
        if backup:
            _backup_of(page).write("".join(blocks))
        seen = {"", *entries_of(was)}
        blocks[:] = [*blocks_of(text), *(b for b in blocks if entry_of(b) not in seen)]
    return {"backup": str(_backup_of(page).path)} if backup else {}


def forget(gate: Gate, caller: Caller, kind: Kind, entries: list[str] | None = None) -> Json:
    """Delete these entries, or all, from the page and from its backup."""
    page = gate.workspace.part(Memory).pages[kind]
    for copy in (page, _backup_of(page)):
        if entries is None:
            copy.path.unlink(missing_ok=True)
            continue
        with copy.changing() as blocks:
            blocks[:] = [block for block in blocks if entry_of(block) not in entries]
    return {}


def _backup_of(page: Page) -> Page:
    return Page(page.path.with_suffix(".before-compress.md"))
