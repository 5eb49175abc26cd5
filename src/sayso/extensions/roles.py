"""Sub-agents' roles, from `agents/NAME.md`. A role can only narrow what its parent may do."""

from dataclasses import astuple, dataclass
from pathlib import Path

from sayso.extensions.documents import Documents, markdown_files
from sayso.extensions.front_matter import FrontMatter
from sayso.extensions.limits import limits_of
from sayso.extensions.skills import LABEL_FIELDS, find_skills, look_up
from sayso.protocol import Caller, Mode, UsageError
from sayso.protocol.operations.turns import FindRole, RoleDefinition
from sayso.settings import Settings
from sayso.settings.files import plain_key
from sayso.workspace.workspace import Workspace

PREFACE = "Task takes these as subagent_type. Use one when it fits:"
TOOLS_FIELDS = ("tools", "allowed-tools")  # people carry the second over from commands
FOLLOWED_FIELDS = (
    "description",
    "disallowed-tools",
    "permissionMode",
    "maxTurns",
    "isolation",
    "skills",
)
# The loosest mode that each of Claude Code's allows. An unknown one counts as `ask`.
MODE_CEILINGS: dict[str, Mode] = {
    "": "full",
    "plan": "plan",
    "acceptedits": "auto",
    "auto": "auto",
    "bypasspermissions": "full",
}
READ_ONLY = "permissionMode: plan"
# Claude Code's own, which models and commands name out of habit.
BUILT_IN = {"general-purpose": "", "explore": READ_ONLY, "plan": READ_ONLY}


@dataclass(frozen=True)
class RoleFile:
    """One `agents/NAME.md`."""

    name: str
    front: FrontMatter
    file: Path

    def unused_fields(self, settings: Settings) -> list[str]:
        usable = ("inherit", *(settings.profiles or ()))
        model = ["model"] * (self.front.text("model").lower() in usable)
        return self.front.keys_besides(
            *FOLLOWED_FIELDS, *LABEL_FIELDS, *TOOLS_FIELDS, "color", *model
        )


def find_roles(documents: Documents) -> dict[str, RoleFile]:
    """By name in lower case. The one nearest to the workspace wins, and the user's come last."""
    roles: dict[str, RoleFile] = {}
    for place in documents.places("agents"):
        for file in markdown_files(place.folder):
            front = FrontMatter.of(documents.read(file, place.bounds, "agent"))
            name = (front.text("name") or file.stem).lower()
            if name in roles:
                documents.hide("agent", file, roles[name].file)
            elif front.written or (front.body and name != "readme"):
                roles[name] = RoleFile(name, front, file)
    return roles


def find_role(request: FindRole, workspace: Workspace, caller: Caller) -> RoleDefinition:
    documents, name = Documents(workspace, caller), request.name.strip().lower()
    roles = find_roles(documents)
    if name not in roles and name in BUILT_IN:
        roles[name] = RoleFile(name, FrontMatter.of(f"---\n{BUILT_IN[name]}\n---"), Path(name))
    if not (role := roles.get(name)):
        known = ", ".join(dict.fromkeys([*roles, *BUILT_IN]))
        raise UsageError(f"There is no subagent_type {name!r:.100}. There are: {known}.")
    front, source = role.front, workspace.shown(role.file)
    limits, notices = limits_of(front, source)
    if unused := [key for key in role.unused_fields(workspace.settings) if key != "model"]:
        notices.append(f"Ignored in {source}: {', '.join(unused)}.")
    steps = front.text("maxTurns")
    return RoleDefinition(
        name=name,
        prompt="\n\n".join(filter(None, [front.body, *_skills_of(front, documents)])),
        tools=next((front.rules(key) for key in TOOLS_FIELDS if front.text(key)), None),
        limits=[astuple(rule) for rule in limits],
        model=front.text("model").lower(),
        max_mode=MODE_CEILINGS.get(plain_key(front.text("permissionMode")), "ask"),
        max_steps=int(steps) if steps.isdecimal() and len(steps) < 9 else None,
        isolated=bool(front.text("isolation")),
        notices=notices,
    )


def _skills_of(front: FrontMatter, documents: Documents) -> list[str]:
    names = front.items("skills")
    found = find_skills(documents) if names else {}
    skills = filter(None, (look_up(found, name) for name in names))
    return [skill.instructions(skill.front.body) for skill in skills if skill.model_may_load]
