"""Judges a call by the real path of the file that it names."""

import os
from dataclasses import replace
from pathlib import Path

from sayso.policy.rules import Rules, exact_path
from sayso.policy.verdicts import PLAN, by_guard, by_mode
from sayso.policy.visibility import is_never_seen, is_own_temp, unseen_places
from sayso.protocol import Mode, Refusal
from sayso.sandbox.repositories import Repositories
from sayso.settings.places import user_folders
from sayso.workspace.call import Verdict
from sayso.workspace.executables import running_code
from sayso.workspace.paths import lies_in, real_children
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

GUARDED_NAMES = {
    ".git": "part of git's own folder",
    ".sayso": "part of sayso's configuration",
    ".claude": "where hooks are set",
    ".mcp.json": "part of sayso's configuration",
}
BOUNDS = "the workspace's bounds"
USERS_CONFIGURATION = ("config.toml", "hooks.json", "settings.json", "settings.local.json", "tools")


def judge_file(
    workspace: Workspace,
    name: str,
    path: str,
    writes: bool,
    mode: Mode,
    rules: Rules,
    follows_links: bool = True,
) -> Verdict:
    named, real = _resolve(workspace, path)
    real = real if follows_links else named
    kind, shown = "Edit" if writes else "Read", workspace.shown(real)
    always = (f"{kind}({exact_path(real, workspace.root)})",)
    limit = secret_limit(workspace, named, real) or rule_limit(rules, named, real, writes, name)
    if limit and limit.effect == "deny":
        return limit
    if writes and mode == "plan":
        return PLAN

    # What may be edited may be read.
    candidates = rules.about(name, kind, "edit").having("allow")
    allowing = [rule for rule in candidates if rule.matches(str(real))]
    if is_never_seen(workspace, real):
        return by_guard("deny", BOUNDS, f"{real} belongs to another process or conversation.")
    if not workspace.may_write(real):
        allowing = [rule for rule in allowing if rule.pattern and not (writes and rule.confined)]
        if not allowing and unseen_places(workspace, mode)(real):
            reason = (
                f"{real} is outside the workspace, and outside what commands see. "
                f"The user can allow it with the rule {always[0]}."
            )
            return by_guard("deny", BOUNDS, reason)
        if not allowing and writes and mode != "full":
            reason = f"{real} is outside the workspace, {workspace.root}. --add-dir adds a folder."
            limit = limit or replace(by_guard("ask", BOUNDS, reason), always=always)
    if writes and (guarded := guarded_as(workspace, named, real)):
        exact = (rule for rule in allowing if _names_alone(rule.pattern, workspace, real))
        allowing = [rule for rule in exact if not rule.confined]
        if not allowing:
            guard = by_guard("ask", "guarded files", f"{shown} is {guarded}.")
            limit = limit or replace(guard, always=always)

    if limit:
        return replace(limit, writes=writes)
    if allowing:
        return replace(allowing[0].verdict(shown), writes=writes)
    if writes and mode == "ask" and not is_own_temp(real):
        verdict = by_mode("ask", mode, f"This changes {shown}.")
        can_be_allowed = workspace.settings.max_mode != "ask"  # a ceiling drops the caller's rules
        return replace(verdict, writes=True, always=always, is_routine_edit=can_be_allowed)
    return replace(by_mode("allow", mode), writes=writes)


def secret_limit(workspace: Workspace, named: Path, real: Path) -> Verdict | None:
    is_secret = workspace.part(Secrets).is_secret
    if not (is_secret(real) or is_secret(named)):
        return None
    reason = (
        f"{workspace.shown(named)} is secret, so it is neither read nor changed. "
        "Ask the user for what you need; they can list it under secrets.show."
    )
    return by_guard("deny", "the secrets rule", reason)


def rule_limit(rules: Rules, named: Path, real: Path, writes: bool, *tools: str) -> Verdict | None:
    """The deny or ask rule for a path. An edit shows lines of its file, so Read(...) binds it."""
    reading = rules.about("read")
    if writes:
        reading = Rules(rule for rule in reading.having("deny", "ask") if rule.pattern)
        tools = (*tools, "edit")
    rule = (rules.about(*tools) + reading).limit(str(real), str(named))
    return rule.verdict(named.name) if rule else None


def guarded_as(workspace: Workspace, named: Path, real: Path) -> str:
    """Why a change to this file would change what sayso or git does. Empty if it would not."""
    if is_own_temp(real):
        return ""
    for path in (named, real):
        for part in Path(workspace.shown(path)).parts:
            if part.lower() in GUARDED_NAMES:
                return GUARDED_NAMES[part.lower()]
    places = real_children(workspace.root, GUARDED_NAMES)  # each may be a link
    for place, what in zip(places, GUARDED_NAMES.values(), strict=True):
        if lies_in(real, place):
            return what
    repository = workspace.part(Repositories).around(real)
    if repository and lies_in(real, *repository.controls_in_work_tree()):
        return "part of git's hooks or configuration"
    for folder in user_folders(workspace.settings.config):
        if lies_in(real, *real_children(folder, USERS_CONFIGURATION)):
            return GUARDED_NAMES[".sayso"]
    for code in running_code():
        # A Python in /usr does not make a project in /usr/src its code.
        if lies_in(real, code) and code not in workspace.root.parents:
            return "part of sayso's running code"
    return ""


def _names_alone(pattern: str, workspace: Workspace, real: Path) -> bool:
    exact = exact_path(real, workspace.root)
    return pattern in (exact, exact.removeprefix("."), exact.removeprefix("./"))


def _resolve(workspace: Workspace, path: str) -> tuple[Path, Path]:
    try:
        if len(os.fsencode(path)) > 4096:
            raise ValueError("it is too long")
        named = os.path.normpath(workspace.root / os.path.expanduser(path))
        return Path(named), workspace.resolve(path)
    except (ValueError, OSError) as error:
        raise Refusal(400, f"{path!r:.200} cannot be a path ({error}). Check it.") from None
