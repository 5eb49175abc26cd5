"""What lets the user look over the agent's shoulder: the audit log, and the rules in force."""

from collections import deque

from pydantic import PositiveInt

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, UsageError, as_json

OTHER_NAMES = ("Task", "TodoWrite", "find_tools", "Unsandboxed")  # that the server has no tool for


def audit(
    gate: Gate,
    caller: Caller,
    tool: str = "",
    decision: str = "",
    conversation: str = "",
    containing: str = "",
    last: PositiveInt | None = None,
) -> Json:
    """The entries that pass every filter, the oldest first, and how many there are in all."""
    kept: deque[Json] = deque(maxlen=last and min(last, 1 << 30))
    wanted = as_json(containing.lower())[1:-1]
    total = 0
    for entry in gate.audit.entries():
        if (
            tool.lower() in ("", entry["tool"].lower())
            and decision in ("", entry["decision"])
            and entry["conversation"].startswith(conversation)
            and (not wanted or wanted in as_json([entry["args"], entry["rule"]]).lower())
        ):
            kept.append(entry)
            total += 1
    return {"entries": list(kept), "total": total}


def permissions(gate: Gate, caller: Caller) -> Json:
    """Each rule with its source. A saved one has the number by which it is removed."""
    numbers = {rule: number for number, rule in enumerate(gate.policy.saved.load(), 1)}
    return {"rules": [vars(r) | {"saved": numbers.get(r)} for r in gate.policy.rules(caller)]}


def idle_rules(gate: Gate, caller: Caller) -> list[str]:
    """A notice for each deny or ask rule that names no tool, and so stops nothing."""
    known = [name.lower() for name in (*gate.catalog.names, *OTHER_NAMES)]
    return [
        f"The rule {rule} names no tool, so it has no effect. Check its spelling."
        for rule in gate.policy.in_force(caller).having("deny", "ask")
        if not (rule.tool.startswith("mcp__") or any(map(rule.names, known)))
    ]


def remove_rule(gate: Gate, caller: Caller, rule: str) -> Json:
    """Remove a saved rule, given by its number or its text."""
    for number, saved in enumerate(gate.policy.saved.load(), 1):
        if rule.strip() in (str(number), saved.text):
            gate.policy.saved.remove(saved.text)
            return {"removed": saved.text}
    raise UsageError(
        f"No saved rule is {rule!r:.200}. `sayso permissions` numbers the saved rules. "
        "Remove any other from the file that it names."
    )
