"""Reads a command line into every command that it runs and every file that it redirects."""

import os
import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from sayso.policy.bash.misreadings import misreading, respelled
from sayso.policy.bash.words import Unknown, Words, operands, text_of, words_from
from sayso.policy.bash.wrappers import ASSIGNMENT, unwrap

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_WRAPPERS = 16
# Setting any other variable may change what a later word means, as PATH and LD_PRELOAD do.
HARMLESS_VARIABLE = re.compile(
    r"(?!\w*(proxy|_config_))[a-z_][a-z\d_]*\+?=|(TZ|LANG|LC_\w+|TERM|COLUMNS|(NO|FORCE)_COLOR|CI"
    r"|IFS|NODE_ENV|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED)|RUST_(LOG|BACKTRACE))="
    r"|(GIT_)?PAGER=cat\Z"
)
PROGRAM_IN_KNOWN_FOLDER = re.compile(r"\$\{?(HOME|PWD|VIRTUAL_ENV)\}?/[\w./-]+")
PROGRAM_IN_A_VARIABLE = re.compile(r"\$\w+|\$\{\w+(:?-[\w./+-]+)?\}")  # as in ${CC:-gcc}
KEYWORDS = ("{", "}", "!", "if", "then", "elif", "else", "while", "until", "for", "do", "case")


@dataclass(frozen=True)
class WrittenCommand:
    """A command as the line spells it, without its redirects."""

    text: str = ""
    program_at: int = 0  # in bytes of the respelled line


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments, wherever in the line it stands."""

    words: Words  # empty where it only sets variables
    folder: str | None  # where it runs; None after a `cd` to somewhere unknown
    assignments: Words = ()  # those that are not harmless
    outer: "SimpleCommand | None" = None  # the wrapper that runs it
    only_wraps: bool = False
    depth: int = 0  # how many wrappers are around it
    source: WrittenCommand = WrittenCommand()  # within a wrapper, that of the wrapper


@dataclass(frozen=True)
class FileTarget:
    """A file that a command names."""

    word: str
    folder: str | None
    writes: bool
    follows_link: bool = True
    redirect_at: int = 0  # in bytes of the respelled line
    appends: bool = False
    from_history: bool = False  # git shows it, even where it no longer exists

    @property
    def path(self) -> str | None:
        """Absolute, if that can be told before it runs."""
        word = re.sub(r"^\$(HOME\b|\{HOME\})", "~", self.word)
        if isinstance(self.word, Unknown) and re.search(r"[$`{(]|^\.\.\.$", word):
            return None
        word = os.path.expanduser(word)
        if os.path.isabs(word):
            return word
        return os.path.join(self.folder, word) if self.folder else None


@dataclass
class Script:
    """All that a command line runs and redirects."""

    commands: list[SimpleCommand] = field(default_factory=list)
    redirects: list[FileTarget] = field(default_factory=list)
    doubt: str = ""  # why it may run more than `commands`
    hides_words: bool = False  # whether more is in doubt than which program a variable names


@lru_cache(maxsize=4)
def read_script(line: str, folder: str) -> Script:
    """The policy, undo and the shell share the Script of a call's line, so do not change it."""
    script = Script()
    try:
        _Reader(script, line, folder, None).read()
    except RecursionError:
        script.doubt, script.hides_words = "it nests too deeply", True
    return script


@cache
def _bash() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


class _Reader:
    """Walks one parse tree, and adds what it finds to a Script."""

    def __init__(self, script: Script, line: str, folder: str | None, outer: SimpleCommand | None):
        self.script, self.folder, self.outer = script, folder, outer
        self.source = respelled(line).encode(errors="surrogatepass")
        self._late_words: dict[int, Words] = {}  # by node: the `b` of `a > file b`
        self._written = outer.source if outer else WrittenCommand()  # of the command being read

    def read(self) -> None:
        from tree_sitter import Parser

        root = Parser(_bash()).parse(self.source).root_node
        parts = root.children or [root]
        skipped = self.source[: parts[0].start_byte] + self.source[parts[-1].end_byte :]
        if root.has_error or skipped.strip(b" \t\n"):
            self._doubt("it does not parse")
        self._visit(root)

    def _doubt(self, why: str, hides_words: bool = True) -> None:
        if why:
            self.script.doubt = self.script.doubt or why
            self.script.hides_words |= hides_words

    def _visit(self, node: "Node") -> None:
        self._doubt(misreading(node, self.source))
        folder = self.folder
        if node.type == "redirected_statement":
            self._keep_late_words(node)
        for child in node.children:
            self._visit(child)
        if node.type.endswith("command") and not self.outer:
            program = node.child_by_field_name("name") or node
            self._written = WrittenCommand(text_of(node), program.start_byte)
        match node.type:
            case "command":
                parts = [child for child in node.children if not child.type.endswith("_redirect")]
                self._run(words_from(parts) + self._late_words.pop(node.id, ()), self.outer)
            case "declaration_command" | "unset_command":
                self._run(words_from(node.children), self.outer)
            case "variable_assignment" if node.parent and "command" not in node.parent.type:
                self._set(text_of(node))
            case "for_statement" if variable := node.child_by_field_name("variable"):
                self._set(f"{text_of(variable)}=")
            case "expansion" if assigned := re.match(r"\$\{(\w+):?=", text_of(node)):
                self._set(f"{assigned[1]}=")
            case "arithmetic_expansion" | "compound_statement" | "c_style_for_statement":
                self._do_arithmetic(text_of(node))
            case "file_redirect":
                self._redirect(node)
            case "subshell" | "command_substitution" | "process_substitution":
                self.folder = folder

    def _keep_late_words(self, statement: "Node") -> None:
        """The parser takes the words after a redirect for more file names."""
        late: list[str] = []
        redirects = statement.children_by_field_name("redirect")
        for redirect in redirects:
            redirects += redirect.children_by_field_name("redirect")
            names = words_from(redirect.children_by_field_name("destination"))
            late += names if text_of(redirect).lstrip("0123456789")[1:3] == "&-" else names[1:]
            late += words_from(redirect.children_by_field_name("argument"))
        last = statement.child_by_field_name("body")
        while last and last.type in ("list", "pipeline", "negated_command"):
            last = last.children[-1]
        if late and last and last.type == "command":
            self._late_words[last.id] = self._late_words.get(last.id, ()) + tuple(late)
        elif late:
            self._doubt("words follow a redirect")

    def _redirect(self, node: "Node") -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        for name in words_from(node.children_by_field_name("destination"))[:1]:
            is_descriptor = operator[1:] == "&-" or (operator[1:] == "&" and name.isdigit())
            if not is_descriptor and not re.fullmatch(r"/dev/(null|std(out|err)|fd/[12])", name):
                target = FileTarget(
                    name,
                    self.folder,
                    writes=">" in operator,
                    redirect_at=node.start_byte,
                    appends=">>" in operator,
                )
                self.script.redirects.append(target)

    def _set(self, assignment: str) -> None:
        if not HARMLESS_VARIABLE.match(assignment):
            self.script.commands.append(SimpleCommand((), self.folder, (assignment,), self.outer))

    def _do_arithmetic(self, text: str) -> None:
        if re.match(r"(for *|\$)?\(\(|\$\[", text):
            for name in re.findall(r"(?<![\w$])([A-Z_]+) *=(?!=)", text.partition("))")[0]):
                self._set(f"{name}=")

    def _run(self, words: Words, outer: SimpleCommand | None, depth: int = 0) -> None:
        depth = max(depth, outer.depth + 1 if outer else 0)
        assignments = tuple(takewhile(ASSIGNMENT.match, words))
        words = words[len(assignments) :]
        risky = tuple(word for word in assignments if not HARMLESS_VARIABLE.match(word))
        if not words or depth > MAX_WRAPPERS:
            if words:
                self._doubt("it nests too deeply")
            if risky:
                self.script.commands.append(SimpleCommand((), self.folder, risky, outer))
            return
        is_known = type(words[0]) is str or PROGRAM_IN_KNOWN_FOLDER.fullmatch(words[0])
        if not is_known or words[0] in KEYWORDS:
            why = f"the program `{words[0]:.40}` is only known when it runs"
            self._doubt(why, hides_words=not PROGRAM_IN_A_VARIABLE.fullmatch(words[0]))
        wrapped = unwrap(words)
        self._doubt(wrapped.doubt)
        only_wraps = wrapped.is_plain and not risky
        command = SimpleCommand(words, self.folder, risky, outer, only_wraps, depth, self._written)
        self.script.commands.append(command)
        for inner in wrapped.commands:
            # `find` does work of its own, so what its -exec runs stands alone.
            self._run(inner, outer if words[0] == "find" else command, depth + 1)
        if wrapped.script:
            _Reader(self.script, wrapped.script, self.folder, command).read()
        if words[0] in ("cd", "pushd", "popd"):
            named = operands(words) or ["~" if words == ("cd",) else Unknown("$OLDPWD")]
            self.folder = FileTarget(named[0], self.folder, writes=False).path
