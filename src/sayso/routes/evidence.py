"""What really happened, from the checkpoints and the audit log. The model's claims play no part."""

import re
import shlex
from datetime import datetime, timedelta

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json
from sayso.undo.operations import changes

LAUNCHERS = (
    r"(?:\w+=\S* |env |time |timeout \S+ |npx |bundle exec |(?:uv|poetry|pdm|hatch) run (?:-\S+ )*"
    r"|(?:\S*/)?(?:python[\d.]*|node|bash|sh) (?:-\w )*)*"
)
RUNNERS = (
    r"pytest|unittest|doctest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|--test"
    r"|(?:npm|pnpm|yarn|bun|deno)(?: run)? (?:test|check)\S*"
    r"|(?:cargo|go|dotnet|swift|mix|mvnw?|gradlew?|make|just|rake|manage\.py)"
    r"(?: -\S+)* (?:test|tests|check|verify)"
    r"|(?:test_\w+|\w+_test|tests?|run_?tests)\.(?:py|sh|js)"
)
TEST_RUN = re.compile(rf"{LAUNCHERS}(?:\S*/)?(?:{RUNNERS})(?: |$)")
NOT_A_RUN = {"--version", "--help", "-h", "--collect-only", "--co"}
SEPARATORS = {"&&", "||", ";", "|", "|&", "&", "(", ")"}
REFUSED = ("deny", "declined")


def evidence(
    gate: Gate,
    caller: Caller,
    conversation: str,
    turn: str = "",
    diffs: bool = False,
    check_commands: tuple[str, ...] = (),
) -> Json:
    """`changes`, with the `refused` calls, and the `checks` that ran, the oldest first.

    A check lists, as `edited_after`, the files that changed once it had ended.
    """
    found = changes(gate, caller, conversation, turn, diffs)
    changed = found["files"] + found["uncovered"]
    refused, checks = [], []
    # A receipt needs nothing more of a turn that changed nothing.
    for entry in gate.audit.entries(turn or conversation) if changed or not turn else ():
        if entry["conversation"] != conversation or turn not in ("", entry["turn"]):
            continue
        if entry["decision"] in REFUSED:
            refused.append({name: entry[name] for name in ("tool", "args", "decision", "rule")})
        elif outcome := _outcome(entry, check_commands):
            took = timedelta(milliseconds=entry["duration_ms"] + 1)  # both are rounded
            ended = datetime.fromisoformat(entry["time"]) + took
            later = [row["path"] for row in changed if datetime.fromisoformat(row["at"]) > ended]
            checks.append(
                {"command": entry["args"]["command"], "outcome": outcome, "edited_after": later}
            )
    return found | {"refused": refused, "checks": checks}


def _outcome(entry: Json, check_commands: tuple[str, ...]) -> str:
    """ "passed", "failed" or "hidden" for a check that ran, and nothing for any other call."""
    arguments = entry["args"]
    ran = entry["tool"] == "Bash" and entry["decision"] in ("allow", "approved")
    if not ran or arguments.get("run_in_background"):
        return ""
    command = arguments["command"]
    decides = command in check_commands or decides_status(command)
    if decides is None:
        return ""
    if entry["result"].get("exit_code") != 0:
        return "failed"
    return "passed" if decides else "hidden"


def decides_status(command: str) -> bool | None:
    """Whether a failing test would fail this line: not in `pytest | tail`. None if it runs none."""
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    decides = None
    try:
        for word in [*lexer, "&&"]:
            if word not in SEPARATORS:
                words.append(word)
                continue
            if TEST_RUN.match(" ".join(words[:20])[:400]) and not NOT_A_RUN.intersection(words):
                decides = True
            if decides and word not in ("&&", ")"):
                decides = word == "|" and "pipefail" in command
            words = []
    except ValueError:
        return None
    return decides
