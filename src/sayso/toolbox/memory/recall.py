"""Chooses the part of memory that goes with a prompt, and corrects what went before."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from sayso.protocol import Caller
from sayso.protocol.operations.turns import Brief
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.toolbox.memory.files import as_block, blocks_of
from sayso.toolbox.memory.matching import bearing_on
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.notes import Note, note_of, notes_in
from sayso.toolbox.memory.summaries import REQUEST_CHARACTERS, UNDONE, summary_of

PREFACE = "From earlier work on this project. It may be out of date; the user's request wins."
# Logs hold these headings, and what a conversation has had is read back by them.
NOTES = "# Notes"
PAST = "# Past conversations"
WITHDRAWN = "# Withdrawn notes: deleted or reworded since, so they no longer apply"
LEFT_OUT = "# Left out"
HOW_TO_LOOK = (
    "{count} more notes did not fit, and were left out. Some may be rules. Before a step that is "
    'hard to take back, look them up: use_tool, with name "search_memory" and a "query".\n'
)
MAX_CHARACTERS = 4000
WINDOW_SHARE = 0.1
MAX_SUMMARIES = 2
MAX_WITHDRAWN_CHARACTERS = 8000
SHARED_WORDS = 2  # between a prompt and a summary that bears on it
ABOUT_THE_PAST = re.compile(
    r"\b(last (time|session|conversation|week)|yesterday|earlier|previous(ly)?|le(ft|ave) off"
    r"|did (we|you|i)|were we|we were)\b",
    re.IGNORECASE,
)


@dataclass
class HeldMemory:
    """What a conversation has been given, less what was withdrawn since."""

    notes: dict[str, Note] = field(default_factory=dict)  # by their text
    summaries: dict[str, str] = field(default_factory=dict)  # by their conversation
    knows_of_more: bool = False

    @classmethod
    def read(cls, messages: Iterable[str]) -> "HeldMemory":
        held = cls()
        for markdown in messages:
            heading = NOTES
            for block in blocks_of(markdown.removeprefix(PREFACE)):
                if block.startswith("# "):
                    heading = block.strip()
                    held.knows_of_more |= heading == LEFT_OUT
                elif heading == PAST:
                    held.summaries[_conversation_of(summary_of(block))] = summary_of(block)
                elif heading == WITHDRAWN:
                    held.notes.pop(note_of(block).text, None)
                elif heading == NOTES and (note := note_of(block)).text:
                    held.notes[note.text] = note
        return held


def recall(memory: Memory, request: Brief, caller: Caller) -> str:
    """As Markdown: what is new to the conversation and fits the budget, and any corrections."""
    room = MAX_CHARACTERS
    if request.window:
        room = min(room, int(WINDOW_SHARE * request.window * CHARACTERS_A_TOKEN))
    held = HeldMemory.read(request.known)
    notes = {note.text: note for note in notes_in(memory.file("notes").read())}

    summaries = _summaries_for(request.prompt, memory.summaries.read()[::-1], held, caller)
    past = _fitting(map(as_block, summaries), room * 2 // 3 if notes else room)[:MAX_SUMMARIES]
    room -= sum(map(len, past))
    unsent = [note for text, note in reversed(notes.items()) if text not in held.notes]
    spent = sum(len(note.block) for note in held.notes.values() if not note.pinned)
    chosen = _notes_for(request.prompt, unsent, room, spent)

    checkout = memory.checkout()
    given = chosen.union(held.notes)
    checked = [checkout.checked(note) for note in notes.values() if note.text in given]
    # A summary of the conversation may still repeat a note that compaction has dropped.
    ever_held = HeldMemory.read([*request.compacted, *request.known]).notes
    withdrawn = (note.block for text, note in ever_held.items() if text not in notes)
    sections = {
        WITHDRAWN: _fitting(withdrawn, MAX_WITHDRAWN_CHARACTERS),
        NOTES: [
            note.block
            for note in checked
            if note.text in chosen or note.gone != held.notes[note.text].gone
        ],
        PAST: past,
    }
    if len(unsent) > len(chosen) and not held.knows_of_more:
        sections[LEFT_OUT] = [HOW_TO_LOOK.format(count=len(unsent) - len(chosen))]
    parts = [f"{heading}\n{''.join(blocks)}" for heading, blocks in sections.items() if blocks]
    return "".join([f"{PREFACE}\n", *parts]).rstrip() if parts else ""


def _notes_for(prompt: str, notes: list[Note], room: int, spent: int) -> set[str]:
    """Pinned notes, whatever the room; then those that bear on the prompt; then the newest."""
    blocks = {note.text: note.block for note in notes if not note.pinned}
    relevant = _fitting((blocks[text] for text in bearing_on(prompt, list(blocks))), room)
    # A standing note, such as "indent with tabs", shares no word with the task that it governs.
    others = (block for block in blocks.values() if block not in relevant)
    fitting = {*relevant, *_fitting(others, room - sum(map(len, relevant)) - spent)}
    return {note.text for note in notes if note.pinned or blocks[note.text] in fitting}


def _summaries_for(
    prompt: str, newest_first: list[str], held: HeldMemory, caller: Caller
) -> list[str]:
    # Asking the same again calls for a fresh answer, and an old one would be copied.
    repeat = f"Asked: {' '.join(prompt.split())} |"[:REQUEST_CHARACTERS]
    corrected, others = [], []
    for summary in newest_first:
        had = held.summaries.get(_conversation_of(summary))
        if had and had.count(UNDONE) != summary.count(UNDONE):
            corrected.append(summary)
        elif summary != had and _conversation_of(summary) != caller.conversation:
            others += [] if repeat in summary else [summary]
    about_the_past = others if ABOUT_THE_PAST.search(prompt) else []
    return [*corrected, *bearing_on(prompt, others, SHARED_WORDS), *about_the_past]


def _conversation_of(summary: str) -> str:
    return summary.partition("\n")[0].rpartition(", conversation ")[2]


def _fitting(blocks: Iterable[str], room: int) -> list[str]:
    kept = []
    for block in dict.fromkeys(blocks):
        if len(block) <= room:
            kept.append(block)
            room -= len(block)
    return kept
