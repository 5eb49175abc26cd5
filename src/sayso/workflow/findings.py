"""What a review reads, and what it gives."""

import re
from collections import Counter
from dataclasses import dataclass

from sayso.file_roles import NOT_CODE, TEST_FILE
from sayso.protocol.operations.changes import ChangedPath

LINE_CHARACTERS = 2000  # patterns see no more of a line
COMMENT_STARTS = ("# ", "//", "/*", "* ")


@dataclass(frozen=True)
class Finding:
    """One thing to look at."""

    kind: str
    message: str
    path: str = ""


class FileChange:
    """One file's diff. A line that only moved, or came back, is neither added nor removed."""

    def __init__(self, row: ChangedPath) -> None:
        self.path, self.kind = row["path"], row["kind"]
        self.is_test = bool(TEST_FILE.search(self.path))
        self.is_code = not NOT_CODE.search(self.path)
        self.lines = [
            line[:LINE_CHARACTERS]
            for line in row.get("diff", "").split("\n")
            if line[:1] in ("+", "-", " ", "@") and not line.startswith(("+++ ", "--- "))
        ]
        added = Counter(line[1:].strip() for line in self.lines if line[0] == "+")
        removed = Counter(line[1:].strip() for line in self.lines if line[0] == "-")
        self.added = list((added - removed).elements())
        self.removed = list((removed - added).elements())


def matching(pattern: re.Pattern[str], lines: list[str]) -> list[str]:
    """Comments do not count."""
    return [line for line in lines if not line.startswith(COMMENT_STARTS) and pattern.search(line)]
