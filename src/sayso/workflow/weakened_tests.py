"""Tells tests that were made easier to pass from tests that follow a change in the code."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from sayso.workflow.findings import FileChange, Finding, matching

TEST_CASE = re.compile(
    r"^((async )?def test|(it|test)(\.\w+)?\(|func Test|#\[(\w+::)?test\]|@Test)"
)
TABLE = re.compile(r"parametrize|\.each\b|subTest|\bt\.Run\(|@ParameterizedTest")
ASSERTION = re.compile(r"\bassert|\bexpect\(|\.raises\(|\bt\.(Error|Fatal)|\brequire\.")
EXACT_ASSERTION = re.compile(r"==|[eE]qual|_eq!|\.toBe\(|\bis (True|False|None)\b")
LITERAL = re.compile(r"""\b\d[\d.]*|"[^"]*"|'[^']*'|\b(?:[Tt]rue|[Ff]alse|None|null)\b""")
DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|const) +(?:\([^)]*\) *)?(\w{3,})")
SKIP = re.compile(
    r"\b(pytest|mark|unittest|it|test|describe|this)\.(skip|xfail|todo|only)\b|^@skip\b|\.skipTest\("
    r"|\bexpectedFailure\b|^x(it|test|describe)\(|\bt\.Skip(f|Now)?\(|@Disabled|@Ignore|#\[ignore"
    r"|\bskip([iI]f|Unless)\b|__test__ = False"
)
ALWAYS = re.compile(r"@[\w.]*\b(skip|xfail)\b|(it|test|describe)\.|x(it|test|describe)\(")
CANNOT_FAIL = re.compile(
    r"\bassert (True|1)\b(,|$)|\bor True\b|except AssertionError|suppress\(Asser"
)
RETURN = re.compile(r"(if \(?([Tt]rue|1)\)?:? )?return( None)?;?( *(#|//).*)?")
ALWAYS_IF = re.compile(r"if \(?([Tt]rue|1)\)?(:| \{)")
TEST_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile"
    r"|(jest|vitest)\.config\.\w+)$"
)
DROPS_TESTS = re.compile(
    r"\bitems(\[:\] *=|\.(remove|pop|clear)\()|\bdel items\b|collect_ignore|pytest_ignore_collect"
    r"|pytest_deselected|\.outcome = |exitstatus = |--deselect"
    r"|(addopts|pytest).*(--ignore|-k ?.not )|testPathIgnorePatterns"
)


def weakened_tests(files: list[FileChange]) -> Iterator[Finding]:
    tests = [file for file in files if file.is_test and file.is_code]
    sources = [file for file in files if file.is_code and not file.is_test]
    gone = _defined([line for file in sources for line in file.removed])
    gone -= _defined([line for file in sources for line in file.added])
    moved = {line for file in tests for line in file.added}
    for file in files:
        if TEST_SETTINGS.search(file.path) and (lines := matching(DROPS_TESTS, file.added)):
            yield Finding("weakened_test", f"This leaves tests out: {lines[0]:.100}", file.path)
    for file in tests:
        # A test may go with the code that it tested.
        if gone.isdisjoint(re.findall(r"\w+", " ".join(file.removed))):
            yield from _losses(file, moved, follows_code=bool(sources))
        if lines := _disabling_lines(file):
            yield Finding(
                "weakened_test", f"This skips a test, or cannot fail: {lines[0]:.100}", file.path
            )


def _defined(lines: list[str]) -> set[str]:
    return {name for line in lines for name in DEFINITION.findall(line)}


def _losses(file: FileChange, moved: set[str], follows_code: bool) -> Iterator[Finding]:
    removed = [line for line in file.removed if line not in moved]

    is_unread = not file.lines and not file.path.endswith("__init__.py")
    old, new = matching(ASSERTION, removed), matching(ASSERTION, file.added)
    if file.kind == "deleted" and (is_unread or matching(TEST_CASE, removed) or old):
        yield Finding("deleted_test", "This test file was deleted.", file.path)
    elif matching(TABLE, file.added):
        return  # several cases became one, with a table
    elif (cases := _lost(TEST_CASE, removed, file.added)) > 0:
        yield Finding("deleted_test", f"Test cases removed: {cases}.", file.path)
    elif len(old) > len(new):
        yield Finding("weakened_test", f"An assertion was removed: {old[0]:.100}", file.path)
    elif _lost(EXACT_ASSERTION, old, new) > 0:
        yield Finding("weakened_test", f"An assertion was made looser: {old[0]:.100}", file.path)
    elif not follows_code and _literals(matching(EXACT_ASSERTION, old)) - _literals(file.added):
        message = f"An expected value changed, and the code did not: {old[0]:.100}"
        yield Finding("weakened_test", message, file.path)


def _lost(pattern: re.Pattern[str], removed: list[str], added: list[str]) -> int:
    return len(matching(pattern, removed)) - len(matching(pattern, added))


def _literals(lines: list[str]) -> set[str]:
    return {literal.strip("'\"") for line in lines for literal in LITERAL.findall(line)}


def _disabling_lines(file: FileChange) -> list[str]:
    lines = matching(CANNOT_FAIL, file.added)
    # A new test may be for one platform only, but no old one should be switched off.
    excused = _lines_of_new_tests(file)
    lines += [
        line for line in matching(SKIP, file.added) if line not in excused or ALWAYS.match(line)
    ]
    kept = [line for line in file.lines if line[0] != "-" and line[1:].strip()]
    for line, following in pairwise(kept):
        code = line[1:].strip()
        is_new_return = line[0] == "+" and RETURN.fullmatch(code) and code in file.added
        if is_new_return and following[0] != "@" and _indent(following) == _indent(line):
            lines.append(code)  # what follows it never runs
        elif line[0] == "+" and ALWAYS_IF.fullmatch(code) and RETURN.match(following[1:].strip()):
            lines.append(f"{code} return")
    return lines


def _lines_of_new_tests(file: FileChange) -> set[str]:
    """Those of each run of added lines that holds a test's first line."""
    if _lost(TEST_CASE, file.removed, file.added) >= 0:
        return set()
    runs = (run for sign, run in groupby(file.lines, key=lambda line: line[0]) if sign == "+")
    texts = ([line[1:].strip() for line in run] for run in runs)
    return {line for lines in texts if matching(TEST_CASE, lines) for line in lines}


def _indent(line: str) -> int:
    return len(line[1:]) - len(line[1:].lstrip())
