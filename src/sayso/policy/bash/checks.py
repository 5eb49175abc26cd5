"""Finds the tests and linters in a command line, and tells what each one covers."""

import os
import re
from dataclasses import dataclass

from sayso.policy.bash.script import Script, SimpleCommand
from sayso.policy.bash.words import Words, after_options, has_option, program_of
from sayso.protocol.operations.changes import CheckKind

ANY_LANGUAGE = ""  # such as `make test`, which may run all the others
_PACKAGE_SCRIPT = r"(npm|pnpm|yarn|bun|deno)( run| task)?"
_BUILD_TOOL = r"(make|just|task|rake|bazel|meson|swift|dotnet|mix|zig build|mvnw?|gradlew?|sbt)"
# Each pattern matches a program and its subcommand. The first that fits counts.
RUNNERS: tuple[tuple[CheckKind, str, str], ...] = (
    ("test", "python", r"pytest|py\.test|unittest|doctest|tox|nox|(manage\.py|django|hatch) test"),
    ("test", "python", r"(test_\w+|\w+_test|tests?|run_?tests)\.py"),
    ("test", "javascript", r"jest|vitest( run)?|mocha|ava|tap|--test|playwright test"),
    ("test", "javascript", rf"{_PACKAGE_SCRIPT} (t|test\S*|check\S*)"),
    ("test", "javascript", r"(\S+[._](test|spec)|test_\w+|tests?|run_?tests)\.[cm]?[jt]s"),
    ("test", "go", r"go test|gotestsum"),
    ("test", "rust", r"cargo (test|nextest run)"),
    ("test", ANY_LANGUAGE, r"rspec|phpunit|ctest|bats|prove|rails test"),
    ("test", ANY_LANGUAGE, rf"{_BUILD_TOOL}( clean)? (\S*:)?(test\S*|check|verify)"),
    ("test", ANY_LANGUAGE, r"(test_\w+|\w+_test|tests?|run[_-]?tests)\.sh"),
    ("lint", ANY_LANGUAGE, r"ruff check|mypy|pyright|(ty|pyrefly) check|flake8|pylint"),
    ("lint", ANY_LANGUAGE, r"tsc|eslint|go (vet|build)|cargo (check|clippy|build)|rubocop"),
    ("lint", ANY_LANGUAGE, r"golangci-lint run|shellcheck|pre-commit run|py_compile|compileall"),
    ("lint", ANY_LANGUAGE, rf"({_PACKAGE_SCRIPT}|{_BUILD_TOOL}) (lint|type-?check|build)\S*"),
)
INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|tsx|bash|sh")
LAUNCHER = re.compile(r"(pdm|hatch|pipenv|coverage) run|(pnpm|npm|yarn) exec")
# Options before a subcommand that take a value, as in `make -C api test`.
PLACE_OPTIONS = ("-C", "-f", "-W", "-X", "--prefix", "--filter", "--workspace", "-pl", "--cwd")
NOT_A_RUN = {"--version", "--help", "-h", "--collect-only", "--co", "--list", "--no-run"}
FILTERS = ("-k", "-m", "-t", "-g", "-run", "--grep", "--deselect", "--ignore", "--testNamePattern")
RERUNS = ("--lf", "--last-failed", "--onlyFailures")
# Options whose value selects no test.
SETTINGS = ("-n", "-p", "-o", "-c", "-j", "-W", "--tb", "--maxfail", "--timeout", "-count", "--cov")
WHOLE_SUITE = ("...", "test", "tests", "discover")


@dataclass(frozen=True)
class Check:
    """One run of a test runner or a linter."""

    command: SimpleCommand
    kind: CheckKind
    family: str  # a language, for tests; the program, for a linter
    targets: tuple[str, ...]  # absolute paths; a test within a file is a path below it
    filters: frozenset[str]

    def covers(self, other: "Check") -> bool:
        """Whether this runs all that the other does, as far as their words tell."""
        if self.kind != other.kind or self.family not in (ANY_LANGUAGE, other.family):
            return False
        mine = tuple(os.path.join(target, "") for target in self.targets)
        within = all(f"{target}/".startswith(mine) for target in other.targets)
        return within and self.filters <= other.filters


def checks_in(script: Script) -> list[Check]:
    return [check for command in script.commands if (check := _as_check(command))]


def gives_status(script: Script, check: Check) -> bool:
    """Whether the command as it is written ends with this check's status.

    That of `bash -c 'pytest | tail'` does not.
    """
    within = [command for command in script.commands if command.source == check.command.source]
    return not script.doubt and within[-1] is check.command


def _as_check(command: SimpleCommand) -> Check | None:
    words = _without_launchers(command.words)
    if not words or NOT_A_RUN.intersection(words):
        return None
    rest = after_options(words[1:], PLACE_OPTIONS)
    for length in (2, 1, 0):
        name = " ".join((program_of(words), *rest[:length]))
        for kind, language, pattern in RUNNERS:
            if len(rest) >= length and re.fullmatch(pattern, name[:200]):
                arguments = rest[length:] if length else words[1:]
                if "." in name and not length:  # a script is itself what it covers
                    arguments = (words[0], *arguments) if "_" in name else arguments
                family = language if kind == "test" else name
                return Check(command, kind, family, *_selection(arguments, command.folder or "/"))
    return None


def _without_launchers(words: Words) -> Words:
    """From `python -m pytest -q`, `pytest -q`. The script reader has unwrapped `uv run` already."""
    for _ in range(3):
        if LAUNCHER.fullmatch(" ".join((program_of(words), *words[1:2]))):
            words = after_options(words[2:])
        elif INTERPRETER.fullmatch(program_of(words)):
            inner = after_options(words[1:], ("-W", "-X", "--import", "--require"))
            options = words[: len(words) - len(inner)]
            if "--test" in options:
                return ("--test", *inner)
            words = () if has_option(options, "cn") else inner
    return words


def _selection(arguments: Words, folder: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """The paths that a runner's arguments name, and the options that leave tests out."""
    targets, filters = [], set()
    remaining = iter(arguments)
    for word in remaining:
        option, has_value, value = word.partition("=")
        if option in FILTERS:
            filters.add(f"{option} {value if has_value else next(remaining, '')}")
        elif word in RERUNS:
            filters.add(word)
        elif word in SETTINGS:
            next(remaining, "")
        elif not (word.startswith("-") or has_value or word.isdigit()):
            path = os.path.normpath(os.path.join(folder, word.replace("::", "/")))
            parent, name = os.path.split(path)
            targets.append(parent if name in WHOLE_SUITE else path)
    return tuple(targets or [folder]), frozenset(filters)
