"""Chooses the part of memory that goes with a prompt."""

import re
from collections import Counter
from collections.abc import Sequence

from sayso.protocol import Caller
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.toolbox.keywords import keywords, stem, stems_in
from sayso.toolbox.memory.files import as_block, entries_of
from sayso.toolbox.memory.memory import REQUEST_CHARACTERS, Memory

PREFACE = "From earlier work on this project. It may be out of date; the user's request wins."
MAX_CHARACTERS = 4000
WINDOW_SHARE = 0.1
MAX_SUMMARIES = 2
MAX_KEYWORDS = 200
SHARED_WORDS = 2  # between a prompt and a summary that bears on it
ABOUT_THE_PAST = re.compile(
    r"\b(last (time|session|conversation|week)|yesterday|earlier|previous(ly)?|le(ft|ave) off"
    r"|did (we|you|i)|were we|we were)\b",
    re.IGNORECASE,
)


def recall(
    memory: Memory, prompt: str, caller: Caller, known: Sequence[str], window: int | None
) -> str:
    """The entries that fit the budget, as Markdown, leaving out those that are `known`."""
    room = MAX_CHARACTERS
    if window:
        room = min(room, int(WINDOW_SHARE * window * CHARACTERS_A_TOKEN))
    had = {entry for markdown in known for entry in entries_of(markdown)}
    notes, summaries = (
        [entry for entry in reversed(entries_of(page.read())) if entry not in had]
        for page in (memory.notes, memory.summaries)
    )
    if not (notes or summaries):
        return ""
    # Asking the same again calls for a fresh answer, and an old one would be copied.
    repeat = f"Asked: {' '.join(prompt.split())} |"[:REQUEST_CHARACTERS]
    summaries = [
        summary
        for summary in summaries
        if f"conversation {caller.conversation}\n" not in summary and repeat not in summary
    ]
    past = _bearing_on(prompt, summaries, SHARED_WORDS)
    if ABOUT_THE_PAST.search(prompt):
        past += summaries
    past = _fitting(past, room * 2 // 3 if notes else room)[:MAX_SUMMARIES]
    room -= _size(past)

    # A standing note, such as "indent with tabs", shares no word with the task that it governs.
    relevant = _fitting(_bearing_on(prompt, notes, 1), room)
    others = [note for note in notes if note not in relevant]
    chosen = {*relevant, *_fitting(others, room - _size(relevant) - sum(map(len, known)))}
    sections = {"Notes": [n for n in reversed(notes) if n in chosen], "Past conversations": past}
    parts = [
        f"# {heading}\n" + "".join(map(as_block, entries))
        for heading, entries in sections.items()
        if entries
    ]
    return "".join([f"{PREFACE}\n", *parts]).rstrip() if parts else ""


def _bearing_on(prompt: str, entries: list[str], least: int) -> list[str]:
    """The entries with at least so many of the prompt's words. Rare words count the most."""
    stems = {stem(word) for word in keywords(prompt)[:MAX_KEYWORDS] if len(word) > 2}
    texts = {entry: set(stems_in(entry)) for entry in entries}
    shared = {entry: [s for s in stems if s in text] for entry, text in texts.items()}
    spread = Counter(word for words in shared.values() for word in words)
    found = [entry for entry in entries if len(shared[entry]) >= least]
    return sorted(found, key=lambda entry: -sum(1 / spread[word] for word in shared[entry]))


def _fitting(entries: list[str], room: int) -> list[str]:
    kept = []
    for entry in dict.fromkeys(entries):
        if (size := _size([entry])) <= room:
            kept.append(entry)
            room -= size
    return kept


def _size(entries: list[str]) -> int:
    return sum(len(as_block(entry)) for entry in entries)
