"""`--resolve`: has the model settle a draft's conflicts, in the draft."""

from sayso.client.drafts import Draft
from sayso.conversation.log import exact_log
from sayso.events import TurnEnded
from sayso.protocol.operations.drafts import MarkConflicts
from sayso.ui.context import Context
from sayso.workflow.drafts.agents import agent_in

PROMPT = """\
While you worked in this draft, I changed some of the same files in the real folder:
{conflicts}
The draft now holds my side of each, between conflict marks where we both have text. \
Edit those files so that both your work and mine stand, and remove the marks."""


async def resolve_conflicts(context: Context, draft: Draft) -> TurnEnded | None:
    """None if no conflict is of a kind that a model can settle."""
    session, own = context.drafts, context.agent.draft
    is_own = bool(own and own.id == draft.id)
    if is_own:
        await session.close_own_server()
    draft.wait_until_closed()  # an overlay's files may change only while it is not mounted
    try:
        marked = (await session.client.ask(MarkConflicts(draft.id), context.caller))["marked"]
    finally:
        if is_own:
            context.agent.client.server.restart()
    if not marked:
        return None
    prompt = PROMPT.format(
        conflicts="\n".join(f"- {row['path']} (sayso told me: {row['reason']})" for row in marked)
    )
    if is_own:
        return await context.turn(prompt)
    record = draft.record
    log = exact_log(context.settings, record.conversation)
    resume = log.id if log else None
    async with agent_in(draft, context.agent.present_settings, context.agent.user, resume) as agent:
        if not log:
            agent.attach("note", f"The draft's task was: {record.task}")
        return await agent.run(prompt, context.frontend.show)
