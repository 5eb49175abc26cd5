"""Skills and custom commands: a text that the user starts with `/name`, or the model loads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sayso.extensions.arguments import Arguments
from sayso.extensions.documents import ANYWHERE, Documents, Place, entries, markdown_files
from sayso.extensions.front_matter import FrontMatter
from sayso.settings import Settings, places, values

NAME = re.compile(r"\w[\w.:-]{0,127}")
MAX_DESCRIPTION = 1024
MAX_LISTING = 8000
PREFACE = (
    "Skills hold instructions for certain tasks. When one fits the request, load it first: "
    'call use_tool with name "Skill" and arguments {"skill": NAME}.'
)
FOLLOWED_FIELDS = (
    *("description", "when_to_use", "argument-hint", "arguments", "disallowed-tools"),
    *("disable-model-invocation", "user-invocable"),
)
# These only describe the file.
LABEL_FIELDS = (
    "name",
    "license",
    "metadata",
    "compatibility",
    "version",
    "author",
    "category",
    "tags",
)


@dataclass(frozen=True)
class Skill:
    """A `skills/NAME/SKILL.md`, or a `commands/NAME.md`, which the model is not told about."""

    name: str
    front: FrontMatter
    file: Path  # as it was found, which may be through a link
    place: Place
    is_command: bool = False
    override: str = ""  # the user's `skillOverrides` for it

    @property
    def kind(self) -> str:
        return "command" if self.is_command else "skill"

    @property
    def folder(self) -> Path:
        return self.file.resolve().parent

    @property
    def description(self) -> str:
        written = f"{self.front.text('description')} {self.front.text('when_to_use')}".strip()
        return (written or self.front.body.partition("\n")[0].lstrip("# "))[:MAX_DESCRIPTION]

    @property
    def model_may_load(self) -> bool:
        is_hidden = self.override == "user-invocable-only"
        return not (is_hidden or self.front.is_set("disable-model-invocation"))

    @property
    def user_may_start(self) -> bool:
        return self.front.text("user-invocable").lower() not in values.OFF

    @property
    def unused_fields(self) -> list[str]:
        grants = ["allowed-tools"] * self.is_command
        return self.front.keys_besides(*FOLLOWED_FIELDS, *LABEL_FIELDS, *grants)

    def arguments(self, typed: str, project: Path) -> Arguments:
        names = " ".join(self.front.items("arguments")).split()
        variables = {"CLAUDE_SKILL_DIR": str(self.folder), "CLAUDE_PROJECT_DIR": str(project)}
        return Arguments(self.front.body, typed, names, variables)

    def instructions(self, body: str) -> str:
        if self.is_command:
            return f"The command /{self.name}. Follow it.\n\n{body}"
        return (
            f"The skill {self.name}. Follow it. Its other files are in {self.folder}, "
            f"and the Skill tool reads them.\n\n{body}"
        )


def find_skills(documents: Documents) -> dict[str, Skill]:
    """By name. The one nearest to the workspace wins, and the user's come last."""
    project = documents.project_folders
    bases = [*(Place(folder, project[0]) for folder in project[::-1]), Place(places.HOME, ANYWHERE)]
    shared = [Place(folder.expanduser() / ".agents/skills", bounds) for folder, bounds in bases]
    nearest_first = sorted(
        [*shared, *documents.places("skills")],
        key=lambda place: 0 if place.is_users else -len(place.folder.parts),
    )
    skills: dict[str, Skill] = {}
    for place in nearest_first:
        for name, folder in sorted(entries(place.folder).items()):
            if file := entries(folder).get("skill.md"):
                _add(skills, documents, name, file, place, is_command=False)
            elif folder.is_symlink() and not folder.exists():
                documents.skip("skill", folder, "It is a broken link")
    return skills


def find_skills_and_commands(documents: Documents) -> dict[str, Skill]:
    """`commands/git/sync.md` is named `git:sync`. A skill wins over a command."""
    found = find_skills(documents)
    for place in documents.places("commands"):
        for file in markdown_files(place.folder):
            name = ":".join(file.relative_to(place.folder).with_suffix("").parts).lower()
            _add(found, documents, name.replace(" ", "-"), file, place, is_command=True)
    return found


def look_up(found: Mapping[str, Skill], typed: str) -> Skill | None:
    """`git:sync` may be typed `sync`, and any name may have `project:` or `user:` before it."""
    name = typed.strip().lower().removeprefix("/")
    bare = re.sub(r"^(project|user):", "", name)
    endings = [skill for own, skill in found.items() if own.endswith(f":{bare}")]
    return found.get(name) or found.get(bare) or (endings[0] if len(endings) == 1 else None)


def _add(
    found: dict[str, Skill],
    documents: Documents,
    name: str,
    file: Path,
    place: Place,
    is_command: bool,
) -> None:
    kind, named = ("command", file) if is_command else ("skill", file.parent)
    override = _strictest_override(documents.workspace.settings, name)
    if override == "off":
        return
    if name in found:
        if found[name].file.resolve() != file.resolve():
            documents.hide(kind, named, found[name].file)
    elif not NAME.fullmatch(name):
        documents.skip(kind, named, "Name it with letters, digits, - and _")
    elif text := documents.read(file, place.bounds, kind):
        found[name] = Skill(name, FrontMatter.of(text), file, place, is_command, override)


def _strictest_override(settings: Settings, name: str) -> str:
    """A project may hide more of a skill than the user does, and never less."""
    said = {found.value.get(name) for found in settings.applied if found.name == "skill_overrides"}
    return next(
        (state for state in ("off", "user-invocable-only", "name-only") if state in said), ""
    )


def listing(preface: str, descriptions: Mapping[str, str], window: int | None) -> str:
    """One line each. In a small window the descriptions get shorter, and then lines go."""
    if not descriptions:
        return ""
    room = min(MAX_LISTING, window // 4) if window else MAX_LISTING
    width = max(80, room // len(descriptions))
    lines = [f"- {name}: {about}"[:width] for name, about in descriptions.items()]
    shown = lines[: room // width]
    if len(shown) < len(lines):
        shown.append(f"And {len(lines) - len(shown)} more. Ask for an unknown name to list all.")
    return "\n".join([preface, *shown])
