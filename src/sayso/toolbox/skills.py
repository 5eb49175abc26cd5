"""Skill: loads a skill's instructions, or one of its files. Read cannot reach the user's skills."""

from sayso.extensions.documents import Documents
from sayso.extensions.limits import limits_of
from sayso.extensions.skills import find_skills_and_commands, look_up
from sayso.policy.policy import Policy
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
    documents = Documents(call.workspace, call.caller)
    skills = {n: s for n, s in find_skills_and_commands(documents).items() if s.model_may_load}
    if not skill:
        lines = [f"{each.name}: {each.description}" for each in skills.values()]
        return {"content": "\n".join(lines) or "There are no skills."}
    if not (found := look_up(skills, skill)):
        known = ", ".join(skills) or "none"
        raise ToolError(f"There is no skill {skill!r:.100}. There are: {known}.")
    # The gate judged the name as it was written, which may be a shorter one.
    if found.name != skill.strip().lower().removeprefix("/"):
        raise ToolError(f"Its whole name is {found.name}. Ask for that.")
    if not file:
        limits, _ = limits_of(found.front, call.workspace.shown(found.file))
        call.workspace.part(Policy).add_for_turn(call.caller, limits)
        arguments = found.arguments("", call.workspace.settings.project_folder)
        return {"content": found.instructions(arguments.in_text(found.front.body))}
    if text := documents.read(found.folder / file, found.folder, "skill"):
        return {"content": text}
    raise ToolError(f"{found.folder} has no text in {file!r:.200} that may be read.")
