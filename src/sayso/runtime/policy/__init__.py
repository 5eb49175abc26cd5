"""Decides whether a call runs, asks or is denied."""

from collections.abc import Callable
from pathlib import Path

from sayso.protocol import MODES, Caller, Json
from sayso.runtime.call import Verdict
from sayso.runtime.policy.rules import Rules, parse
from sayso.runtime.secrets import Secrets
from sayso.runtime.tool import Tool
from sayso.runtime.workspace import Workspace


class Policy:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def judge(self, name: str, tool: Tool, arguments: Json, caller: Caller) -> Verdict:
        settings = self.workspace.settings
        mode = min(caller.mode or settings.mode, settings.max_mode, key=MODES.index)
        rule = f"mode {mode}"
        if tool.harmless or tool.risk == "read":
            return Verdict("allow", rule)
        writes = tool.risk != "network"
        if mode == "plan" and writes:
            return Verdict("deny", rule, "Plan mode changes nothing.")
        if mode == "full" or (mode == "auto" and writes):
            return Verdict("allow", rule, "", writes, "none" if mode == "full" else "workspace")
        return Verdict("ask", rule, f"{name} needs your approval.", writes)

    def read_filter(self, caller: Caller) -> Callable[[Path], bool]:
        """Whether a real path may be shown unasked, as by a search, a mention or the index."""
        is_secret = self.workspace.part(Secrets).is_secret
        given = (*self.workspace.settings.rules, *caller.rules)
        rules = Rules(parse(rule, self.workspace.root) for rule in given).about("read")
        limits = rules.having("deny", "ask")
        return lambda path: not (is_secret(path) or any(r.matches(str(path)) for r in limits))

    def remember(self, rules: tuple[str, ...]) -> None:
        """Save allow rules, outside the workspace."""
        raise NotImplementedError
