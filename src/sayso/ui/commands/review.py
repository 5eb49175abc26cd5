"""`sayso review`: what to look at before trusting a conversation's changes."""

from argparse import Namespace

from sayso.conversation.log import find_log, recent_logs
from sayso.events import UserMessage, Waiting
from sayso.loop.receipt import describe
from sayso.models.base import Request
from sayso.protocol.operations.changes import GatherEvidence, changed_paths
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.ui.commands.plan import following_undo
from sayso.ui.context import Context
from sayso.workflow import reviewer
from sayso.workflow.findings import Finding
from sayso.workflow.plan import recent_plans

ASSUMED_WINDOW = 32_000


async def review(context: Context, arguments: Namespace) -> int:
    conversation = _conversation(context, arguments.id)
    plans = recent_plans(context.settings, context.frontend.note)
    plan = next((each for each in plans if each.conversation == conversation), None)
    plan = plan and await following_undo(context, plan)
    commands = [context.settings.check, *(step.check for step in (plan.steps if plan else ()))]
    evidence = await context.ask_server(
        GatherEvidence(conversation, diffs=True, check_commands=tuple(commands))
    )
    paths = changed_paths(evidence)
    findings = reviewer.review(evidence, plan)
    if not arguments.json:
        context.frontend.say(
            describe(paths, evidence["checks"]) if paths else "No file was changed."
        )
        if not findings:
            context.frontend.say("No findings.")
    for finding in findings:
        _show(context, finding, arguments.json)
    if arguments.with_model and (diff := "".join(file["diff"] for file in evidence["files"])):
        _show(context, await _models_opinion(context, diff), arguments.json)
    return 0


def _conversation(context: Context, wanted: str) -> str:
    if not wanted and context.agent.conversation.messages:
        return context.agent.conversation.id
    # Calls by curl belong to no conversation.
    return find_log(context.settings, wanted).id if wanted or recent_logs(context.settings) else ""


def _show(context: Context, finding: Finding, as_json: bool) -> None:
    if as_json:
        context.frontend.say_json(finding)
    else:
        parts = finding.kind.replace("_", " "), finding.path, finding.message
        context.frontend.say("- " + ": ".join(filter(None, parts)))


async def _models_opinion(context: Context, diff: str) -> Finding:
    model = context.agent.model
    room = int((await model.context_window() or ASSUMED_WINDOW) / 2 * CHARACTERS_A_TOKEN)

    def show_progress(event: object) -> None:
        if isinstance(event, Waiting):
            context.frontend.show(event)

    reply = await model.reply(
        Request(reviewer.MODEL_PROMPT, [UserMessage(diff[:room])]), show_progress
    )
    part = f", of the first {room / len(diff):.0%} of the diff" if len(diff) > room else ""
    return Finding(
        "model_review", f"The opinion of {model.name}{part}, not evidence:\n{reply.text}"
    )
