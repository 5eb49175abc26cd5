"""Says what this machine and workspace have, for the banner, completion and `sayso doctor`."""

from importlib.util import find_spec

from sayso.extensions.documents import Documents
from sayso.extensions.mcp.prompts import prompt_descriptions
from sayso.extensions.skills import find_skills_and_commands
from sayso.protocol import Caller
from sayso.protocol.operations.status import (
    CheckSandbox,
    FindPrograms,
    ListSkills,
    Programs,
    SandboxStatus,
)
from sayso.workspace.executables import CHROMIUM, find_program
from sayso.workspace.workspace import Workspace


def check_sandbox(request: CheckSandbox, workspace: Workspace, caller: Caller) -> SandboxStatus:
    from sayso.sandbox.sandbox import Sandbox

    sandbox = workspace.part(Sandbox)
    return {"available": not sandbox.problem, "name": sandbox.name, "problem": sandbox.problem}


def find_programs(request: FindPrograms, workspace: Workspace, caller: Caller) -> Programs:
    chromium = find_program(workspace.root, *CHROMIUM) if find_spec("playwright") else None
    return {"rg": find_program(workspace.root, "rg"), "chromium": chromium}


def list_skills(request: ListSkills, workspace: Workspace, caller: Caller) -> dict[str, str]:
    found = find_skills_and_commands(Documents(workspace, caller))
    described = {
        name: f"{skill.front.text('argument-hint')} {skill.description}".strip()
        for name, skill in found.items()
        if skill.user_may_start
    }
    return described | prompt_descriptions(workspace)
