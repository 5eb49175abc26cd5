"""A note, and how it is written: a list item, with its facts in a comment at the end."""

import re
from typing import NamedTuple

from sayso.toolbox.memory.files import as_block, blocks_of, entry_of

FACTS = re.compile(r"<!--((?:(?!<!--).)*)-->\Z")
FACT = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)|(?P<pinned>pinned)|saved in (?P<folder>.+)"
    r"|gone: (?P<gone>.+) no longer exists?",
    re.IGNORECASE,
)


class Note(NamedTuple):
    """One lasting fact about a project."""

    text: str
    date: str = ""  # on which it was saved; empty if it was written by hand
    pinned: bool = False  # it goes with every conversation
    folder: str = ""  # of the repository, in which it was saved
    gone: str = ""  # the paths that it names and that do not exist; found anew at each use

    @property
    def block(self) -> str:
        verb = "exist" if "," in self.gone else "exists"
        facts = [
            self.date,
            "pinned" if self.pinned else "",
            self.folder and f"saved in {self.folder}",
            self.gone and f"gone: {self.gone} no longer {verb}",
        ]
        listed = "; ".join(filter(None, facts))
        return as_block(f"{self.text} <!-- {listed} -->" if listed else self.text)


def note_of(block: str) -> Note:
    """A heading gives a note with no text. The user's own comment is part of the text."""
    entry = entry_of(block)
    if not (comment := FACTS.search(entry)):
        return Note(entry)
    facts: dict[str, str] = {}
    for written in re.split(r";|,(?= *pinned)", comment[1]):
        if not (fact := FACT.fullmatch(written.strip())):
            return Note(entry)
        facts |= {name: value for name, value in fact.groupdict().items() if value}
    text = entry[: comment.start()].rstrip()
    return Note(
        text,
        facts.get("date", ""),
        "pinned" in facts,
        facts.get("folder", ""),
        facts.get("gone", ""),
    )


def notes_in(markdown: str) -> list[Note]:
    return [note for note in map(note_of, blocks_of(markdown)) if note.text]
