"""Matches one command against `Bash(...)` rules, and words the rule that "always" would save."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from sayso.policy.bash.programs import plain_form
from sayso.policy.bash.script import SimpleCommand
from sayso.policy.bash.words import Glob, Unknown, Words
from sayso.policy.rules import WILDCARD, ParsedRule, exact_command

# Other arguments to these do the same kind of thing, so "always" leaves them open.
CHECKERS = "black|eslint|jest|mypy|prettier|pyright|pytest|ruff|tsc|vitest"
SAME_KIND = re.compile(
    rf"((uv|poetry) run |npx )?(python[\d.]* -m )?({CHECKERS}|unittest|mkdir|touch)(?= |$)"
    r"|(npm|pnpm|yarn|bun) (run \w[\w:.-]*|test|build|lint)(?= |$)|make \w[\w.-]*(?= |$)"
    r"|(cargo|go|dotnet) (bench|build|check|clippy|fmt|test|vet)(?= |$)"
    r"|git (add|commit|merge|mv|switch)(?= |$)"
    r"|(uv run )?(python[\d.]*|node|ruby|bash|sh) \w[\w./-]*\.\w+(?= |$)"
)
# These do what their standard input says, and no rule shows that.
OBEYS_INPUT = re.compile(
    r"(^| )(\S*/)?("
    r"(python[\d.]*|node|deno|ruby|perl|php|lua|Rscript|(ba|da|k|z|fi)?sh)( -\S+)*($| -s )"
    r"|(sqlite3|duckdb|psql|mysql|mongosh|redis-cli|patch|ed|ex|git apply|git am)( |$))"
    r"| (-|/dev/stdin|/dev/fd/0)( |$)"
)


def spellings(command: SimpleCommand) -> list[str]:
    """The command as an allow rule may have it, with either kind of quotes."""
    words = (*command.assignments, *command.words)
    return [
        " ".join(f"{quote}{word}{quote}" if re.search(r"\s|^$", word) else word for word in words)
        for quote in "'\""
    ]


def every_spelling(command: SimpleCommand) -> list[str]:
    """A deny rule also sees through variables, quotes and the program's folder."""
    return [*spellings(command), " ".join(command.words), " ".join(plain_form(command.words))]


def rule_for(command: SimpleCommand, allowing: Sequence[ParsedRule]) -> ParsedRule | None:
    """The rule that covers the command, or a wrapper around it."""
    for rule in allowing:
        if any(map(rule.matches, spellings(command))):
            return rule
    return rule_for(command.outer, allowing) if command.outer else None


def leading_words(rule: ParsedRule) -> Words:
    return tuple(WILDCARD.split(rule.pattern)[0].split())


def may_match(rule: ParsedRule, command: SimpleCommand) -> bool:
    """Whether expansion could turn the command into one that the rule covers."""
    for wanted, word in zip(leading_words(rule), plain_form(command.words), strict=False):
        if isinstance(word, Unknown):
            return wanted.startswith(re.split(r"[$`{(<*?[]|\.\.\.", word)[0])
        if word != wanted:
            return isinstance(word, Glob) and fnmatchcase(wanted, word)
    return False


def is_run_by_wrapper(command: SimpleCommand) -> bool:
    """Whether a wrapper that needs a rule of its own runs it, as `uv run` does."""
    return bool(
        command.outer and (not command.outer.only_wraps or is_run_by_wrapper(command.outer))
    )


def narrow_pattern(command: SimpleCommand) -> str:
    """Empty where no pattern is narrow, since only bash knows what the command will be."""
    spelled = spellings(command)[0]
    if found := SAME_KIND.match(spelled):
        return f"{found[0]} *"
    is_open = not command.words or Unknown in map(type, command.words) or len(spelled) > 200
    return "" if is_open or OBEYS_INPUT.search(spelled) else exact_command(spelled)
