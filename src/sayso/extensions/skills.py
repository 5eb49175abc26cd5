"""Skills: folders of know-how, of which the model sees one line each until it loads one."""

import re
from dataclasses import dataclass
from pathlib import Path

from sayso.extensions.documents import Documents, entries
from sayso.protocol import Caller
from sayso.settings import places
from sayso.workspace.workspace import Workspace

PLACES = (".agents/skills", ".claude/skills")
NAME = re.compile(r"[a-z0-9][\w-]{0,63}")
FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Not read as YAML, since real descriptions often hold a colon that YAML would refuse.
FIELD = re.compile(r"^([\w-]+) *: *(?:[>|][+-]? *$)?(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)
MAX_DESCRIPTION = 1024
MAX_LISTING = 8000
PREFACE = (
    "Skills hold instructions for certain tasks. When one fits the request, load it first: "
    'call use_tool with name "Skill" and arguments {"skill": NAME}.'
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    listed: bool  # if not, only the user can start it

    def instructions(self, arguments: str = "") -> str:
        return (
            f"The skill {self.name}. Follow it. Its other files are in {self.folder}, "
            f"and the Skill tool reads them.\n\n{self.body.replace('$ARGUMENTS', arguments)}"
        )


def find_skills(workspace: Workspace, caller: Caller) -> dict[str, Skill]:
    """By name. The one nearest to the workspace wins, and the user's come last."""
    documents = workspace.part(Documents)
    project = documents.project_folders
    bases = [
        *((folder, project[0]) for folder in project[::-1]),
        (places.HOME.expanduser(), Path("/")),
    ]
    skills: dict[str, Skill] = {}
    for base, bounds in bases:
        for place in PLACES:
            for name, folder in sorted(entries(base / place).items()):
                file = entries(folder).get("skill.md")
                is_new = NAME.fullmatch(name) and name not in skills
                if file and is_new and (text := documents.read(file, bounds, caller)):
                    skills[name] = parse(name, text, workspace.resolve(str(file)).parent)
    return skills


def parse(name: str, text: str, folder: Path) -> Skill:
    front = FRONT_MATTER.match(text)
    body = text[front.end() if front else 0 :].strip()
    fields = {
        key.lower(): re.sub(r"""^(["'])(.*)\1$""", r"\2", " ".join(value.split()))
        for key, value in FIELD.findall(front[1] if front else "")
    }
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    listed = fields.get("disable-model-invocation", "").lower() != "true"
    return Skill(name, description[:MAX_DESCRIPTION], body, folder, listed)


def listing(skills: dict[str, Skill], window: int | None) -> str:
    """One line a skill. In a small window the descriptions get shorter, and then lines go."""
    if not (listed := [skill for skill in skills.values() if skill.listed]):
        return ""
    room = min(MAX_LISTING, window // 4) if window else MAX_LISTING
    width = max(80, room // len(listed))
    lines = [f"- {skill.name}: {skill.description}"[:width] for skill in listed]
    shown = lines[: room // width]
    if len(shown) < len(lines):
        shown.append(f"And {len(lines) - len(shown)} more. Skill with no arguments lists all.")
    return "\n".join([PREFACE, *shown])
