"""Skill: loads a skill's instructions, or one of its files. Read cannot reach the user's skills."""

from sayso.extensions.documents import Documents
from sayso.extensions.skills import find_skills
from sayso.protocol import Example, Json
from sayso.toolbox.files.access import PathArgument
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

LOAD = Guide(
    (
        Example("Which skills are there?"),
        Example("Use the release-notes skill.", {"skill": "release-notes"}),
    ),
    returns=("content",),
)


def load_skill(call: Call, skill: str = "", file: PathArgument = "") -> Json:
    """Load a skill's instructions, or a file in its folder. With no arguments, list the skills."""
    skills = {name: s for name, s in find_skills(call.workspace, call.caller).items() if s.listed}
    if not skill:
        lines = [f"{s.name}: {s.description}" for s in skills.values()]
        return {"content": "\n".join(lines) or "There are no skills."}
    found = skills.get(skill.strip().lower().removeprefix("/"))
    if not found:
        raise ToolError(
            f"There is no skill {skill!r:.100}. There are: {', '.join(skills) or 'none'}."
        )
    if not file:
        return {"content": found.instructions()}
    if text := call.workspace.part(Documents).read(found.folder / file, found.folder, call.caller):
        return {"content": text}
    raise ToolError(f"{found.folder} has no text in {file!r:.200} that may be read.")
