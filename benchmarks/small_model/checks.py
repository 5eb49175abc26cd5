"""What a task's check may call. This text is put ahead of the check, and runs in the sandbox."""

import ast
import re
import subprocess
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

# The runner sets these, and `answer` is the last of the answers.
answers: list[str] = []
before: dict[str, str] = {}  # the files that the task started from
started = 0.0  # in seconds since 1970

WEEKDAYS = {
    "french": ("lundi", "mardi", "mercredi", "jeudi", "vendredi", "samedi", "dimanche"),
    "spanish": ("lunes", "martes", "miercoles", "jueves", "viernes", "sabado", "domingo"),
}
NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")


def plain(text: str) -> str:
    """In lower case, with no accents and no Markdown emphasis."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("−", "-"))
    return "".join(each for each in letters if not unicodedata.combining(each) and each not in "*`")


def numbers(text: str) -> list[float]:
    """In their order. Dates and the numbers of a list's items are left out."""
    text = re.sub(r"\d{4}-\d\d-\d\d|cc by 4\.0", " ", plain(text))
    if re.search(r"(?m)^\s*1[.)] ", text):
        text = re.sub(r"(?m)^\s*\d+[.)] ", " ", text)
    for number, word in enumerate(NUMBER_WORDS, start=2):
        text = re.sub(rf"\b{word}\b", str(number), text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    found = re.findall(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)?", text)
    return [float(each.replace(",", ".")) for each in found]


def gives(answer: str, pattern: str, rather_than: str = "(?!)") -> None:
    """A rival may be mentioned, but only after what is right."""
    first = re.search(rf"\b(?:(?P<right>{pattern})|{rather_than})\b", plain(answer))
    assert first and first["right"], f"the answer does not give {pattern}"


def gives_number(answer: str, right: float, rather_than: Sequence[float] = ()) -> None:
    found = [number for number in numbers(answer) if number in (right, *rather_than)]
    assert found[:1] == [right], f"the answer does not give {right}"


def gives_count(answer: str, right: int, out_of: int) -> None:
    gives_number(answer, right, rather_than=range(out_of))


def weekday(language: str, days_from_now: int) -> str:
    return WEEKDAYS[language][(datetime.now(UTC).weekday() + days_from_now) % 7]


def gives_weekday(answer: str, language: str, days_from_now: int) -> None:
    """Today's name may stand beside it."""
    named = set(re.findall(r"\w+", plain(answer))) & set(WEEKDAYS[language])
    right = weekday(language, days_from_now)
    assert named - {weekday(language, 0)} == {right}, f"the answer does not give {right}"


def gives_date(answer: str) -> None:
    now = datetime.now(UTC)
    day, month = rf"0?{now.day}(st|nd|rd|th)?", rf"(0?{now.month}|{now:%B}|{now:%b})".lower()
    gap = r"( of |[-/., ]+)"
    day_and_month = rf"({day}{gap}{month}|{month}{gap}(the )?{day})"
    wrong_year = rf"{gap}(?!{now.year})\d{{4}}"
    gives(
        answer,
        rf"{now.year}{gap}{month}{gap}{day}(t\d\d)?|(?<![-/]){day_and_month}(?!{wrong_year})",
    )


def gives_time(answer: str) -> None:
    """Any minute of the task, in UTC, on either clock."""
    first = datetime.fromtimestamp(started, UTC).replace(second=0, microsecond=0)
    count = (datetime.now(UTC) - first) // timedelta(minutes=1) + 1
    right = {f"{first + timedelta(minutes=minute):%H:%M}" for minute in range(count)}
    found = re.search(r"(?<![\d:])(\d\d?):(\d\d)(?::[\d.]+)? ?(?:([ap])\.?m\b)?", plain(answer))
    assert found, "the answer gives no time"
    hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
    assert f"{hour:02}:{found[2]}" in right, f"the answer does not give {min(right)}"


def read(path: str) -> str:
    return Path(path).read_text("utf-8")


def lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def runs(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode == 0, f"{command[0]} failed: {' '.join(done.stderr.split())}"
    return done.stdout


def renames(path: str, old: str, new: str) -> None:
    wanted = re.sub(rf"\b{old}\b", new, before[path])
    assert lines(read(path)) == lines(wanted), f"{path} is not as it was, with {new} for {old}"


def keeps(path: str, *free: str) -> None:
    """All of the file is as it was, but for `free`: Python functions' names, or parts of lines."""
    old, new = before[path], read(path)
    if path.endswith(".py"):
        now = _functions(new)
        for name, source in _functions(old).items():
            if name in free:
                old = old.replace(source[0], "")
            else:
                assert list(map(lines, now.get(name, []))) == list(map(lines, source)), (
                    f"{name} in {path} was changed"
                )
    parts = [part for part in free if not part.isidentifier()]
    remaining = iter(lines(new))
    for line in lines(old):
        if not any(part in line for part in parts):
            assert line in remaining, f"{path} lost the line {line.strip()!r}"


def _functions(source: str) -> dict[str, list[str]]:
    """The text of every function and method, by name."""
    found: dict[str, list[str]] = {}
    rows = source.splitlines()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            text = "\n".join(rows[node.lineno - 1 : node.end_lineno])
            found.setdefault(node.name, []).append(text)
    return found
