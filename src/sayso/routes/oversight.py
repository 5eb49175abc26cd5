"""Shows the user the audit log, and the rules in force."""

from collections import deque

from sayso.gate.audit import AuditLog
from sayso.gate.gate import Gate
from sayso.gate.user_tools import RESERVED
from sayso.policy.policy import Policy
from sayso.policy.rules import ParsedRule
from sayso.protocol import MCP_PREFIX, Caller, Refusal, UsageError, as_json
from sayso.protocol.operations.oversight import (
    AddFolder,
    AuditMatches,
    AuditRecord,
    FolderList,
    ListedRule,
    ListRules,
    RemovedRule,
    RemoveRule,
    RuleList,
    SearchAudit,
)
from sayso.settings.hooks import TOOL_EVENTS, Hook
from sayso.settings.sandbox import folder_problem
from sayso.workspace.workspace import Workspace


def search_audit(request: SearchAudit, workspace: Workspace, caller: Caller) -> AuditMatches:
    if request.last is not None and request.last < 1:
        raise UsageError("--last must be a whole number above 0.")
    kept: deque[AuditRecord] = deque(maxlen=request.last and min(request.last, 1 << 30))
    wanted = as_json(request.containing.lower())[1:-1]  # escaped, as what it is looked for in
    total = 0
    for entry in workspace.part(AuditLog).entries():
        if (
            request.tool.lower() in ("", entry["tool"].lower())
            and request.decision in ("", entry["decision"])
            and entry["conversation"].startswith(request.conversation)
            and (not wanted or wanted in as_json([entry["args"], entry["rule"]]).lower())
        ):
            kept.append(entry)
            total += 1
    return {"entries": list(kept), "total": total}


def list_rules(request: ListRules, workspace: Workspace, caller: Caller) -> RuleList:
    policy = workspace.part(Policy)
    numbers = {rule: number for number, rule in enumerate(policy.saved.load(), 1)}
    rules = [
        ListedRule(effect=rule.effect, text=rule.text, source=rule.source, saved=numbers.get(rule))
        for rule in policy.rules(caller)
    ]
    return {"rules": rules}


def idle_rules(gate: Gate, caller: Caller) -> list[str]:
    """A notice for each deny or ask rule that names no tool, and so stops nothing."""
    return [
        f"The rule {rule} names no tool, so it has no effect. Check its spelling."
        for rule in gate.policy.in_force(caller).having("deny", "ask")
        if not names_a_tool(rule, gate)
    ]


def idle_hooks(gate: Gate) -> list[Hook]:
    """The hooks for calls whose matcher fits no tool. An MCP server's tools may come later."""
    names = [*gate.catalog.tools, *RESERVED]
    return [
        hook
        for hook in gate.workspace.settings.hooks
        if hook.event in TOOL_EVENTS
        and not (hook.problem or "__" in hook.matcher or "mcp" in hook.matcher)
        if not any(map(hook.matches, names))
    ]


def names_a_tool(rule: ParsedRule, gate: Gate) -> bool:
    known = [name.lower() for name in (*gate.catalog.tools, *RESERVED, "Network")]
    return rule.tool.startswith(MCP_PREFIX) or any(map(rule.names, known))


def add_folder(request: AddFolder, workspace: Workspace, caller: Caller) -> FolderList:
    if request.path:
        if workspace.settings.max_mode != "full":
            raise Refusal(403, "Under --max-mode, only the server's own --add-dir adds a folder.")
        if workspace.settings.draft:
            raise UsageError("A draft gets its folders when it starts. Start it with --add-dir.")
        if problem := folder_problem(request.path, workspace.root):
            raise UsageError(f"Cannot add {request.path:.200}, {problem}.")
        workspace.add_folder(request.path)
    return {"added": list(map(str, workspace.added))}


def remove_rule(request: RemoveRule, workspace: Workspace, caller: Caller) -> RemovedRule:
    saved = workspace.part(Policy).saved
    for number, rule in enumerate(saved.load(), 1):
        if request.rule.strip() in (str(number), rule.text):
            saved.remove(rule.text)
            return {"removed": rule.text}
    raise UsageError(
        f"No saved rule is {request.rule!r:.200}. `sayso permissions` numbers the saved rules. "
        "Remove any other from the file that it names."
    )
