"""Permission rules in Claude Code's syntax: `Bash(git log *)`, `Edit(src/**)`, `mcp__server`."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from sayso.protocol import MCP_PREFIX, Effect, Refusal, Rule, UsageError
from sayso.protocol.hosts import Host
from sayso.settings.rules import COMMAND_TOOLS, FILE_TOOLS, NAMING_TOOLS, split
from sayso.workspace.call import Verdict

WILDCARD = re.compile(r"(?<!\\)\*")
NAME_HASH = re.compile(r"-[\da-f]{8}$")
MARKED_NAME_LENGTH = 55


@dataclass(frozen=True)
class ParsedRule:
    """A rule, ready to be matched against calls."""

    rule: Rule
    tool: str  # in lower case
    pattern: str  # empty where the rule covers every call of the tool
    matches: Callable[[str], object]  # takes a command, an absolute path, a host or a name
    confined: bool = False  # an allow rule that holds only in the sandbox and the workspace

    def __str__(self) -> str:
        return f"{self.rule.text} from {self.rule.source}"

    def verdict(self, subject: str) -> Verdict:
        says = {"deny": "is denied", "ask": "needs approval", "allow": "is allowed"}
        reason = f"{subject:.200} {says[self.rule.effect]} by the rule {self}."
        return Verdict(self.rule.effect, str(self), reason)

    def names(self, tool: str) -> bool:
        if fnmatchcase(tool, self.tool):
            return True
        if not self.tool.startswith(MCP_PREFIX):
            return False
        legal = self.tool.replace(".", "_")
        # A name that providers would refuse is cut, and marked with a hash that users cannot know.
        unmarked = NAME_HASH.sub("", tool)
        is_renamed = unmarked != tool and unmarked == legal[:MARKED_NAME_LENGTH]
        if self.rule.effect != "allow" and (is_renamed or tool == legal):
            return True
        return tool.startswith(f"{legal}__")


class Rules:
    """The rules that speak of some tools."""

    def __init__(self, rules: Iterable[ParsedRule]) -> None:
        self._rules = list(rules)

    def __add__(self, other: "Rules") -> "Rules":
        return Rules(self._rules + other._rules)

    def about(self, *tools: str) -> "Rules":
        return Rules(r for r in self._rules if any(r.names(tool.lower()) for tool in tools))

    def unconfined(self) -> "Rules":
        """Those that may let a call out of the sandbox or the workspace, and all that limit."""
        return Rules(rule for rule in self._rules if not rule.confined)

    def having(self, *effects: Effect) -> list[ParsedRule]:
        return [parsed for parsed in self._rules if parsed.rule.effect in effects]

    def find(self, effect: Effect, *subjects: str) -> ParsedRule | None:
        """The first rule that covers the whole tool, or matches one of the subjects."""
        for rule in self.having(effect):
            if not rule.pattern or any(map(rule.matches, subjects)):
                return rule
        return None

    def limit(self, *subjects: str) -> ParsedRule | None:
        return self.find("deny", *subjects) or self.find("ask", *subjects)


@lru_cache(maxsize=4096)
def parse(rule: Rule, root: Path) -> ParsedRule:
    try:
        tool, pattern = split(rule.text)
        if not pattern:
            return ParsedRule(rule, tool, "", lambda subject: True)
        if tool in COMMAND_TOOLS:
            return ParsedRule(rule, tool, pattern, _command_matcher(pattern))
        if tool in FILE_TOOLS:
            return ParsedRule(rule, tool, pattern, _path_matcher(pattern, root, rule.effect))
        if tool in NAMING_TOOLS:
            return ParsedRule(rule, tool, pattern, _name_matcher(pattern))
        if tool == "network":
            return ParsedRule(rule, tool, pattern, _host_matcher(pattern, rule.effect))
        hosts = canonical_host(pattern)
        return ParsedRule(rule, tool, pattern, lambda host: fnmatchcase(host, hosts))
    except (ValueError, re.error) as error:
        raise UsageError(
            f"Mend the rule {rule.text!r:.200} from {rule.source}. It is not valid ({error})."
        ) from None


def exact_command(command: str) -> str:
    """The pattern that matches this command and no other."""
    return command.strip().replace("*", r"\*")


def exact_path(path: Path, root: Path) -> str:
    """The pattern that matches this path and no other."""
    inside = path.is_relative_to(root)
    return f"./{_escaped(path.relative_to(root))}" if inside else f"/{_escaped(path)}"


def host_of(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url if re.match(r"[a-zA-Z][\w+.-]*:(?!\d)", url) else f"//{url}")
        # A browser reads these otherwise than urlsplit does, and would go to another host.
        if "\\" in parts.netloc or re.search(r"[%*\s]", parts.hostname or ""):
            raise ValueError("its host is unclear")
        if parts.scheme in ("http", "https") and not parts.hostname:
            raise ValueError("it has no host")
        return canonical_host(parts.hostname or "")
    except ValueError as error:
        raise Refusal(400, f"{url!r:.200} is not a valid address ({error}).") from None


def canonical_host(host: str) -> str:
    return host.strip("[]").rstrip(".").encode("idna").decode().lower()


def _command_matcher(pattern: str) -> Callable[[str], object]:
    # A closing ` *` ends on a word: `ls *` matches `ls` and `ls -l`, and not `lsof`.
    pieces = WILDCARD.split(re.sub(r"[ \t]+", " ", pattern))
    glob = "*".join(re.sub(r"([*?[])", r"[\1]", piece.replace(r"\*", "*")) for piece in pieces)
    bare = glob.removesuffix(" *")
    return lambda command: fnmatchcase(command, glob) or fnmatchcase(command, bare)


def _host_matcher(pattern: str, effect: Effect) -> Callable[[str], object]:
    named = Host.parse(pattern)
    if effect == "allow" and named.is_loopback and not named.port:
        raise ValueError("it needs a port, as in Network(localhost:5432)")
    return lambda host: named.covers(Host.parse(host))


def in_each_folder(rule: Rule, folders: Sequence[Path]) -> ParsedRule:
    """A pattern such as `src/**` holds in each added folder too. Allowing `./a.md` does not."""
    first = parse(rule, folders[0])
    is_for_one = rule.effect == "allow" and first.pattern.startswith("./")
    is_relative = first.tool in FILE_TOOLS and not first.pattern.startswith(("//", "~", "../"))
    if len(folders) == 1 or is_for_one or not is_relative:
        return first
    matchers = [parse(rule, folder).matches for folder in folders]
    return replace(first, matches=lambda path: any(matches(path) for matches in matchers))


def _name_matcher(pattern: str) -> Callable[[str], object]:
    def matches(written: str) -> bool:
        name = written.strip().removeprefix("/").lower()
        return fnmatchcase(name, pattern) or name == pattern.removesuffix(":*")

    return matches


def _path_matcher(pattern: str, root: Path, effect: Effect) -> Callable[[str], object]:
    from pathspec import GitIgnoreSpec

    # An allow rule is read narrowly. The others also hold through links, and in another case.
    fold = str if effect == "allow" else str.lower
    if pattern.startswith(("//", "~", "../")):
        globs = [_through_links(pattern, root)]
    else:
        inside = re.sub(r"^\./", "/", pattern)
        inside = f"/{inside.lstrip('/')}" if "/" in inside.rstrip("/") else f"/**/{inside}"
        globs = [_escaped(root).rstrip("/") + inside]
        if effect != "allow":
            globs += [_through_links(pattern.lstrip("/"), root), _through_links(pattern, root)]
    # A folder's pattern covers the folder itself, which is what a search names.
    spec = GitIgnoreSpec.from_lines(
        fold(re.sub(r"(/\*\*)?/?$", "", glob, count=1) or "/**") for glob in globs
    )
    return lambda path: spec.match_file(fold(path))


def _through_links(pattern: str, root: Path) -> str:
    """The pattern from the top folder, with the links in its literal start followed."""
    wild = re.search(r"[^/]*[\\*?[]", pattern)
    start = wild.start() if wild else len(pattern)
    folder = Path(os.path.realpath(root / os.path.expanduser(pattern[:start])))
    return os.path.join(_escaped(folder), pattern[start:])


def _escaped(path: Path) -> str:
    text = re.sub(r"([\\*?\[\]])", r"\\\1", str(path))
    return re.sub(r"\s$", r"[\g<0>]", text)  # a pattern's closing spaces are dropped
