"""Puts what the user typed after `/name` in the place of `$ARGUMENTS`, `$1` and the like."""

import re
import shlex
from collections.abc import Mapping, Sequence

PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(\d{1,3})\]|\$(\d)(?!\d|[.,]\d)|\$\{(\w+)\}|\$([A-Za-z_]\w*)"
)
QUOTING = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*+(.?)""", re.DOTALL)
NESTED = re.compile(r"\$[('{\[]|<<|`|\(\(|\[\[|#|\\$")  # where bash reads quotes by other rules
MAX_QUOTED_LINE = 4000


class UnsafeArgument(ValueError):
    """An argument has special characters, and stands where no quoting is sure to hold them."""


def words_of(typed: str) -> list[str]:
    """Quotes group words. In prose, such as "it's slow", they are only characters."""
    try:
        return shlex.split(typed)
    except ValueError:
        return typed.split()


class Arguments:
    """The values of one use of a command. A placeholder with no value stays as it is."""

    def __init__(
        self, template: str, typed: str, names: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        self.were_used = False
        self._typed, self._words, self._variables = typed, words_of(typed), variables
        self._named = {name: self._words[at : at + 1] for at, name in enumerate(names)}
        self._first = 0 if re.search(r"\$0(?!\d|[.,]\d)", template) else 1  # both are in use

    def in_text(self, text: str) -> str:
        def fill(found: re.Match[str]) -> str:
            words = self._words_for(found)
            if words is self._words:
                return self._typed
            return found[0] if words is None else " ".join(words)

        return PLACEHOLDER.sub(fill, text)

    def in_shell(self, line: str) -> str:
        """Each argument stays text, whichever quotes stand around its placeholder."""
        filled, end = "", 0
        for found in PLACEHOLDER.finditer(line):
            if (words := self._words_for(found)) is not None:
                filled += line[end : found.start()] + _quoted(words, line[: found.start()])
                end = found.end()
        return filled + line[end:]

    def _words_for(self, found: re.Match[str]) -> list[str] | None:
        index, position, name = found[1], found[2], found[3] or found[4]
        if name in self._variables:
            return [self._variables[name]]
        if name:
            words = self._words if name == "ARGUMENTS" else self._named.get(name)
        else:
            at = int(index) if index else int(position) - self._first
            words = self._words[at : at + 1] or None
        self.were_used |= words is not None
        return words


def _quoted(words: list[str], before: str) -> str:
    if all(shlex.quote(word) == word for word in words):
        return " ".join(words)
    quoting = QUOTING.match(before) if len(before) <= MAX_QUOTED_LINE else None
    if not quoting or NESTED.search(re.sub(r"\$\{\w+\}", "", before)):
        raise UnsafeArgument("an argument with special characters cannot be quoted safely there")
    open_quote = quoting[1]
    if not open_quote:
        return shlex.join(words)
    return f"{open_quote}{shlex.quote(' '.join(words))}{open_quote}"
