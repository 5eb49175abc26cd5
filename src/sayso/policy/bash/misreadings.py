"""Where tree-sitter gives a clean parse, and yet bash would run something else."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from sayso.policy.bash.words import ESCAPED, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

KNOWN_NODES = re.compile(
    "program|comment|list|pipeline|subshell|do_group|case_item|function_definition|array|subscript"
    "|command|command_name|(declaration|unset|test|negated)_command|variable_assignments?"
    "|(redirected|compound|if|while|for|c_style_for|case)_statement|(elif|else)_clause"
    "|(file|heredoc|herestring)_redirect|file_descriptor|heredoc_(start|body|content|end)"
    "|word|number|concatenation|string|string_content|(raw|ansi_c)_string|regex|extglob_pattern"
    "|(simple_|arithmetic_)?expansion|(command|process)_substitution|(special_)?variable_name"
    "|(binary|unary|ternary|postfix|parenthesized|brace)_expression|test_operator"
)
SUBSTITUTION = re.compile(r"`|\$\(")
ONE_LINE = re.compile(r"\w*(command|redirect|redirected_statement|assignments?|expression)")
HOLDS_TEXT = ("string", "expansion", "heredoc_body", "heredoc_redirect")
HIDDEN = "it has a command substitution in a place that cannot be checked"
ODD = "bash may split its words in another way than they appear"
LONE_DASH = r" - (?=<<|\d[<>])"  # the parser drops the dash of `python - <<EOF`


def respelled(line: str) -> str:
    """Two common forms that the parser trips on, in a spelling that means the same to bash."""
    line = re.sub(r"""( <<-? ?(['"]?)\w+\2)( 2>&1)(?= )""", r"\3\1", line)  # before a pipe
    return re.sub(LONE_DASH, r" \\- ", line)


def offset_as_written(line: bytes, offset: int) -> int:
    """Where a byte of the respelled line stands in the line itself."""
    for dash in re.finditer(LONE_DASH.encode(), line):
        if dash.start() < offset:
            offset -= 1
    return offset


def misreading(node: "Node", source: bytes) -> str:
    """Why this node cannot be taken at its word. Empty if it can."""
    kind = node.type
    if not node.is_named:
        return ODD if kind == "``" else ""
    if not KNOWN_NODES.fullmatch(kind):
        return "it does not parse"
    if kind == "comment":
        return "" if source[node.start_byte - 1 : node.start_byte] in b" \t\n;" else ODD
    if kind == "heredoc_redirect":
        return _heredoc(node, source)
    if kind in ("word", "regex", "extglob_pattern", "string_content"):
        bare = ESCAPED.sub("_", text_of(node))
        if kind == "word" and (
            "\\\n" in text_of(node) or re.search(r"""[\s;&|<>()'"]""", bare, re.ASCII)
        ):
            return "" if node.parent and node.parent.type == "expansion" else ODD
        return HIDDEN if SUBSTITUTION.search(bare) else ""
    if kind == "expansion" and re.search(r"`|[$<>]\(|@P|\\\n", text_of(node)):
        return HIDDEN
    if kind == "string" and "$\\\n" in text_of(node):
        return HIDDEN  # bash joins the lines first, which can make a `$(`
    if kind == "raw_string" and re.search(r"\w\[(`|\$\()", text_of(node)):
        return HIDDEN  # bash runs this wherever it takes the text for a variable's name
    if kind in ("arithmetic_expansion", "subscript") and "'" in text_of(node):
        return HIDDEN
    first = node.children[0].type if node.child_count else ""
    if first in ("`", "$`") and re.search(r"[`\\#]", text_of(node)[len(first) : -1]):
        return HIDDEN
    if first == "[" and re.search(r"[\n<>|&;]", _without_inner_text(node)):
        return ODD  # between single brackets, these are not comparisons
    return "" if kind in HOLDS_TEXT or _has_plain_gaps(node, source) else ODD


def _without_inner_text(node: "Node") -> str:
    if node.type in ("string", "raw_string", "command_substitution"):
        return ""
    return "".join(map(_without_inner_text, node.children)) if node.child_count else text_of(node)


def _has_plain_gaps(node: "Node", source: bytes) -> bool:
    """The parser skips more than bash does: a return, an escaped space, a joined line."""
    one_line = ONE_LINE.fullmatch(node.type)
    for before, after in pairwise(node.children):
        gap = source[before.end_byte : after.start_byte]
        spaces = gap.replace(b"\\\n", b"")
        if spaces.strip(b" \t" if one_line else b" \t\n") or (gap and not spaces):
            return False
    return True


def _heredoc(node: "Node", source: bytes) -> str:
    parts = {child.type: child for child in node.children}
    start, end = parts["heredoc_start"], parts.get("heredoc_end")
    marker = re.fullmatch(r"""(['"]?)([\w.-]+)\1|\\(\w+)""", text_of(start))
    before_body = parts["heredoc_body"].prev_sibling if "heredoc_body" in parts else None
    if not (marker and end and before_body):
        return ODD
    first_line_end = source.find(b"\n", before_body.end_byte)
    last_line_end = (source + b"\n").find(b"\n", end.end_byte)
    body = source[first_line_end + 1 : last_line_end].decode(errors="surrogatepass")
    lines = [line.lstrip("\t") if "<<-" in parts else line for line in body.split("\n")]
    name = marker[2] or marker[3]
    if lines[-1] != name or name in lines[:-1] or b"\n" in source[start.end_byte : first_line_end]:
        return "its here-document may end elsewhere than it appears to"
    if marker[1] or marker[3]:
        return ""  # a quoted marker makes the body plain text
    # The parser sees only some of a body's substitutions, so all of them are counted.
    seen = [n for n in parts["heredoc_body"].children if n.type == "command_substitution"]
    is_seen = len(SUBSTITUTION.findall(ESCAPED.sub("_", body))) == len(seen)
    return "" if is_seen and not ("\\\n" in body or (seen and "\\$" in body)) else HIDDEN
