"""The words of a shell command, as the program will get them."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Words = tuple[str, ...]
ESCAPED = re.compile(r"\\(.)", re.DOTALL)


class Unknown(str):
    """A word whose value only bash knows, such as `$name` or `{a,b}`."""


class Glob(str):
    """A word that bash may replace with file names."""


def program_of(words: Words) -> str:
    return words[0].rpartition("/")[2] if words else ""


def operands(words: Words) -> list[str]:
    """The arguments that are not options. An option's own value counts as one."""
    end = words.index("--") if "--" in words else len(words)
    return [word for word in words[1:end] if not word.startswith("-")] + list(words[end + 1 :])


def has_option(words: Words, letters: str, *names: str) -> bool:
    """Whether a short option is given, in a cluster too, or a long one, shortened too."""
    for word in words[1:]:
        if word.startswith("--"):
            given = word.partition("=")[0]
            if len(given) > 2 and any(name.startswith(given) for name in names):
                return True
        elif word.startswith("-") and any(letter in word for letter in letters):
            return True
    return False


def after_options(arguments: Words, with_value: Sequence[str] = ()) -> Words:
    """What follows the leading options. Those in `with_value` take the next word."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        word, at = arguments[at], at + 1
        if word == "--":
            break
        valued = next((f"-{c}" for c in word[1:] if f"-{c}" in with_value), "")
        ends_cluster = word[1:2] != "-" and valued and word.index(valued[1]) == len(word) - 1
        if word in with_value or ends_cluster:
            at += 1
    return arguments[at:]


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="surrogatepass")


def words_from(nodes: Iterable["Node"]) -> Words:
    """Nodes that touch are one word to bash, even where the parser gives them apart."""
    groups: list[list[Node]] = []
    for node in nodes:
        if not groups or groups[-1][-1].end_byte != node.start_byte:
            groups.append([])
        groups[-1] += _pieces(node)
    return tuple(map(_word, groups))


def _pieces(node: "Node") -> list["Node"]:
    if node.type in ("concatenation", "command_name", "variable_assignment"):
        return [piece for child in node.children for piece in _pieces(child)]
    return [node]


def _word(pieces: list["Node"]) -> str:
    value, bare, known = "", "", True
    for piece in pieces:
        text = text_of(piece)
        if piece.type == "raw_string":
            value += text[1:-1]
        elif piece.type == "string":
            value += re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text[1:-1])
            known &= not re.search(r'\$[^\s"/]|`', ESCAPED.sub("_", text))
        elif piece.child_count or piece.type == "ansi_c_string":
            value, known = value + text, False
        else:
            value += ESCAPED.sub(r"\1", text)
            bare += ESCAPED.sub("_", text)
    if not known or "$" in bare or re.search(r"(,|\.\.).*\}", bare.partition("{")[2][:200]):
        return Unknown(value)
    return Glob(value) if re.search(r"[*?]|\[.", bare) else value
