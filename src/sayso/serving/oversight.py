"""What lets the user look over the agent's shoulder: the audit log, and the rules in force."""

from collections import deque

from pydantic import PositiveInt

from sayso.protocol import Caller, Json, UsageError, as_json
from sayso.runtime.gate import Gate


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
