"""Lists all that the user has set up, for `sayso doctor`: what is in use, and what is not."""

import os
from collections.abc import Iterable, Iterator

from sayso.extensions.documents import Documents
from sayso.extensions.instructions import InstructionFiles
from sayso.extensions.roles import find_roles
from sayso.extensions.skills import find_skills_and_commands
from sayso.gate.gate import Gate
from sayso.policy.bash.programs import Access, access_of
from sayso.policy.matching import leading_words
from sayso.policy.rules import ParsedRule
from sayso.protocol import EFFECTS, Caller
from sayso.protocol.operations.status import DescribeSetup, Setup, SetupItem
from sayso.routes.oversight import idle_hooks, names_a_tool
from sayso.settings import Settings
from sayso.settings.unused import Unused
from sayso.toolbox.language.languages import LANGUAGES

UNTRUSTED = "The folder is not trusted. See `sayso trust`"
STILL_ASKS = (
    "These may need a host or more than the sandbox, and then still ask. "
    "Under permissions.allow in your config.toml they would not"
)
LIST_KINDS = {"allow": "rule", "confined_allow": "rule", "hooks": "hook"}


def describe_setup(request: DescribeSetup, gate: Gate, caller: Caller) -> Setup:
    settings, documents = gate.workspace.settings, Documents(gate.workspace, caller)
    servers = gate.catalog.servers
    items = [
        *_rules(gate, caller),
        *_hooks(gate),
        *_documents(documents),
        *(_item("MCP server", it.name, it.place) for it in servers.lists.servers),
        *_unused([*documents.skipped, *documents.hidden, *servers.lists.left_out]),
        *_unused([*settings.unused, *gate.hooks.unused()]),
        *_withheld(settings),
        *_language_servers(settings),
    ]
    return {"items": items}


def _item(kind: str, name: object, place: object, problem: str = "", caveat: str = "") -> SetupItem:
    return SetupItem(kind=kind, name=str(name), place=str(place), problem=problem, caveat=caveat)


def _language_servers(settings: Settings) -> Iterator[SetupItem]:
    problem = "" if settings.approved else UNTRUSTED
    for language in LANGUAGES if settings.language_servers else ():
        if command := language.find_command(settings.workspace):
            name = f"{os.path.basename(command[0])} for {language.name}"
            yield _item("language server", name, "", problem)


def _unused(found: Iterable[Unused]) -> Iterator[SetupItem]:
    return (_item(it.kind, it.name, it.place, it.reason) for it in dict.fromkeys(found))


def _rules(gate: Gate, caller: Caller) -> Iterator[SetupItem]:
    for rule in gate.policy.in_force(caller).having(*EFFECTS):
        problem = "" if names_a_tool(rule, gate) else "sayso has no such tool"
        caveat = STILL_ASKS if rule.confined and _names_what_leaves(rule) else ""
        yield _item("rule", rule.rule.text, rule.rule.source, problem, caveat)


def _names_what_leaves(rule: ParsedRule) -> bool:
    """Whether its command needs more than the sandbox, as it stands or with an argument."""
    words = leading_words(rule) if rule.tool == "bash" else ()
    forms = [words, (*words, "argument")] if words else []
    return any(access_of(form) is Access.OUTSIDE for form in forms)


def _hooks(gate: Gate) -> Iterator[SetupItem]:
    idle = dict.fromkeys(idle_hooks(gate), "Its matcher names no tool")
    for found in gate.workspace.settings.applied:
        if found.name == "hooks":
            yield from (
                _item("hook", hook, found.source, idle.get(hook, ""))
                for hook in found.value
                if not hook.problem
            )
        elif found.name == "hooks_off" and found.value:
            yield _item("hook", "all", found.source, "disableAllHooks turns them off")


def _documents(documents: Documents) -> Iterator[SetupItem]:
    shown = documents.workspace.shown
    files = InstructionFiles(documents, set())
    waiting = [shown(rule.path) for rule in files.add_standing()]
    yield from (_item("instructions", name, "") for name in (*files.texts, *waiting))
    for skill in find_skills_and_commands(documents).values():
        yield _item(skill.kind, skill.name, "", caveat=_ignoring(skill.unused_fields))
    for role in find_roles(documents).values():
        unused = role.unused_fields(documents.workspace.settings)
        yield _item("agent", role.name, "", caveat=_ignoring(unused))


def _ignoring(fields: list[str]) -> str:
    return f"These fields are ignored: {', '.join(fields)}" if fields else ""


def _withheld(settings: Settings) -> Iterator[SetupItem]:
    for found in settings.withheld:
        if found in settings.applied:
            continue
        if kind := LIST_KINDS.get(found.name):
            yield from (_item(kind, each, found.source, UNTRUSTED) for each in found.value)
        else:
            yield _item("setting", found.source, "", UNTRUSTED)
    for path in settings.withheld_files:
        name = f"the allowed-tools of {path.name}" if path.suffix == ".md" else path.name
        yield _item("file", name, path.parent, UNTRUSTED)
