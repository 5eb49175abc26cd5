"""Hands over what happened between calls."""

from sayso.protocol import Caller
from sayso.protocol.operations.news import TakeNews, UserNews
from sayso.toolbox.shell.processes import Processes
from sayso.workspace.news import News
from sayso.workspace.workspace import Workspace


async def take_news(request: TakeNews, workspace: Workspace, caller: Caller) -> UserNews:
    jobs = workspace.part(Processes).jobs.values()
    watched = [job for job in jobs if job.owner.conversation == caller.conversation]
    text = workspace.part(News).take(caller, "user")
    return {"text": text, "more_may_come": any(job.exit_code is None for job in watched)}
