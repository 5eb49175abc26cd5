"""What really happened, from the checkpoints and the audit log. The model's claims play no part."""

import re
import shlex
from datetime import datetime, timedelta

from sayso.gate.gate import Gate
from sayso.protocol import Caller
from sayso.protocol.operations.changes import (
    CheckOutcome,
    CheckRun,
    Evidence,
    GatherEvidence,
    ListChanges,
    RefusedCall,
)
from sayso.protocol.operations.oversight import RAN, AuditRecord
from sayso.undo.operations import list_changes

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


def gather_evidence(request: GatherEvidence, gate: Gate, caller: Caller) -> Evidence:
    conversation, turn = request.conversation, request.turn
    changes = list_changes(ListChanges(conversation, turn, request.diffs), gate.workspace, caller)
    evidence: Evidence = {**changes, "refused": [], "checks": []}
    changed = changes["files"] + changes["uncovered"]
    if turn and not changed:  # a receipt needs nothing more of a turn that changed nothing
        return evidence
    for entry in gate.audit.entries(turn or conversation):
        if entry["conversation"] != conversation or turn not in ("", entry["turn"]):
            continue
        if entry["decision"] in REFUSED:
            evidence["refused"].append(_refused_call(entry))
        elif command := _command_run(entry, gate):
            if not (outcome := _outcome(command, entry, request.check_commands)):
                continue
            took = timedelta(milliseconds=entry["duration_ms"] + 1)  # both are rounded
            ended = datetime.fromisoformat(entry["time"]) + took
            later = [row["path"] for row in changed if datetime.fromisoformat(row["at"]) > ended]
            evidence["checks"].append(
                CheckRun(command=command, outcome=outcome, edited_after=later)
            )
    return evidence


def _refused_call(entry: AuditRecord) -> RefusedCall:
    return RefusedCall(
        tool=entry["tool"], args=entry["args"], decision=entry["decision"], rule=entry["rule"]
    )


def _command_run(entry: AuditRecord, gate: Gate) -> str:
    """The command that this call ran to its end. Empty for any other call."""
    tool, arguments = gate.tools.get(entry["tool"]), entry["args"]
    if not (tool and tool.command and entry["decision"] in RAN) or arguments.get(tool.background):
        return ""
    return str(arguments[tool.command])


def _outcome(
    command: str, entry: AuditRecord, check_commands: tuple[str, ...]
) -> CheckOutcome | None:
    """None if the command is no check."""
    decides = command in check_commands or decides_status(command)
    if decides is None:
        return None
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
