"""A few lines on each past conversation: what was asked, answered, changed and undone."""

import re
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path

from sayso.protocol import Caller
from sayso.toolbox.memory.files import MemoryFile, as_block, blocks_of, entry_of

REQUEST_CHARACTERS = 200
ANSWER_CHARACTERS = 300
MAX_SUMMARIES = 100
LATEST_TURNS = 3  # a summary keeps these, and the first
CHANGED = " | Changed: "
UNDONE = " | Undone since, so this no longer holds: "
TURN_ID = re.compile(r" <!-- turn ([\w-]+) -->$", re.MULTILINE)


class Summaries:
    """The summaries' file. `shorten` makes any text one line of at most so many characters."""

    def __init__(self, path: Path, shorten: Callable[[str, int], str]) -> None:
        self.file = MemoryFile(path)
        self._shorten = shorten

    def read(self) -> list[str]:
        return list(filter(None, map(summary_of, blocks_of(self.file.read()))))

    def add_turn(self, caller: Caller, request: str, answer: str, changed: list[str]) -> None:
        """Add a line to the conversation's summary, which becomes the newest."""
        line = f"Asked: {self._shorten(request, REQUEST_CHARACTERS)}"
        line += f" | Answered: {self._shorten(answer, ANSWER_CHARACTERS)}"
        if changed:
            line += CHANGED + self._listed(changed)
        if TURN_ID.fullmatch(comment := f" <!-- turn {caller.turn} -->"):
            line += comment
        name = self._name(caller.conversation)
        with self.file.changing() as blocks:
            own = next((block for block in blocks if _is_named(block, name)), "")
            if own:
                blocks.remove(own)
            lines = [*entry_of(own).split("\n")[1:], line]
            del lines[1:-LATEST_TURNS]
            blocks.append(as_block("\n".join([f"{date.today()}{name}", *lines])))
            del blocks[:-MAX_SUMMARIES]

    def mark(
        self, turns: Collection[str], conversation: str, paths: list[str], undone: bool
    ) -> None:
        """Record that the turns' changes to these paths were undone, or made again."""
        if not self.file.path.exists():
            return
        name = self._name(conversation)
        with self.file.changing() as blocks:
            for place, block in enumerate(blocks):
                if _is_named(block, name):
                    lines = entry_of(block).split("\n")
                    for number in _lines_of(turns, paths, lines, undone):
                        lines[number] = self._marked(lines[number], paths, undone)
                    blocks[place] = as_block("\n".join(lines))

    def _marked(self, line: str, paths: list[str], undone: bool) -> str:
        comment = found[0] if (found := TURN_ID.search(line)) else ""
        told, _, marked = line.removesuffix(comment).partition(UNDONE)
        before = set(filter(None, marked.split(", ")))
        if undone:
            after = before.union(_among_changed(paths, told) or paths or ["all of it"])
        else:  # an item that was cut short, or that is no path, goes too
            after = before.intersection(_changed_by(told)).difference(paths) if paths else set()
        return told + (UNDONE + self._listed(sorted(after)) if after else "") + comment

    def _name(self, conversation: str) -> str:
        return f", conversation {self._shorten(conversation, 80)}"

    def _listed(self, paths: list[str]) -> str:
        return self._shorten(", ".join(paths), ANSWER_CHARACTERS)


def summary_of(block: str) -> str:
    return TURN_ID.sub("", entry_of(block))


def _is_named(block: str, name: str) -> bool:
    return block.partition("\n")[0].rstrip().endswith(name)


def _lines_of(
    turns: Collection[str], paths: list[str], lines: list[str], undone: bool
) -> list[int]:
    """A line from before turns had ids is known by its files."""
    ids = [found[1] if (found := TURN_ID.search(line)) else "" for line in lines]
    if by_id := [number for number, turn in enumerate(ids) if turn and turn in turns]:
        return by_id
    by_files = [
        number
        for number, line in enumerate(lines)
        if not ids[number] and (UNDONE in line) != undone and _among_changed(paths, line)
    ]
    return by_files[-len(turns) :] if undone else by_files[: len(turns)]


def _changed_by(line: str) -> list[str]:
    return line.partition(UNDONE)[0].partition(CHANGED)[2].split(", ")


def _among_changed(paths: list[str], line: str) -> set[str]:
    return set(_changed_by(line)).intersection(paths)
