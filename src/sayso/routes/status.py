"""Says how this machine and workspace stand, for the terminal and `sayso doctor`."""

from importlib.util import find_spec

from sayso.extensions.documents import Documents
from sayso.extensions.mcp.prompts import prompt_descriptions
from sayso.extensions.skills import find_skills_and_commands
from sayso.protocol import Caller
from sayso.protocol.operations.news import TakeNews, UserNews
from sayso.protocol.operations.status import (
    CheckSandbox,
    FindPrograms,
    ListSkills,
    Programs,
    SandboxStatus,
)
from sayso.sandbox.sandbox import Sandbox
from sayso.toolbox.shell.processes import Processes
from sayso.workspace.executables import CHROMIUM, find_program
from sayso.workspace.news import News
from sayso.workspace.workspace import Workspace


def check_sandbox(request: CheckSandbox, workspace: Workspace, caller: Caller) -> SandboxStatus:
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


async def take_news(request: TakeNews, workspace: Workspace, caller: Caller) -> UserNews:
    jobs = workspace.part(Processes).jobs.values()
    watched = [job for job in jobs if job.owner.conversation == caller.conversation]
    text = workspace.part(News).take(caller, "user")
    return {"text": text, "more_may_come": any(job.exit_code is None for job in watched)}
