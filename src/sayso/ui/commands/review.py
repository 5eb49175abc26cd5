"""`sayso review`: what to look at before trusting a conversation's changes, or one's own."""

from argparse import Namespace
from contextlib import closing, suppress

from sayso.conversation.log import exact_log, find_log, recent_logs
from sayso.events import (
    AssistantMessage,
    CallStarted,
    Event,
    Notice,
    ToolResult,
    TurnEnded,
    UserMessage,
    Waiting,
)
from sayso.loop.receipt import describe
from sayso.models.base import Request
from sayso.protocol import UsageError
from sayso.protocol.operations.changes import DiffWork, GatherEvidence, changed_paths
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.commands.plan import following_undo
from sayso.ui.context import Context
from sayso.ui.text import counted, describe_call
from sayso.workflow import reviewer
from sayso.workflow.drafts.review import ASSUMED_WINDOW, SEVERITIES, review_work
from sayso.workflow.findings import Finding
from sayso.workflow.plan import recent_plans


async def review(context: Context, arguments: Namespace) -> int:
    if not (arguments.uncommitted or arguments.base is not None):
        return await _review_conversation(context, arguments)
    if arguments.id or (arguments.uncommitted and arguments.base):
        raise UsageError("Review one thing: a conversation, --uncommitted, or --base REF.")
    if arguments.base is not None and not arguments.base.strip():
        raise UsageError("--base needs a branch or a commit, as in: --base main")
    return await _review_work(context, arguments)


async def _review_work(context: Context, arguments: Namespace) -> int:
    frontend = context.frontend
    say = frontend.note if arguments.json else frontend.say
    work = await context.ask_server(DiffWork((arguments.base or "").strip()))
    if work["hidden"]:
        frontend.note(f"Not reviewed, since it may not be read: {', '.join(work['hidden'])}")
    if not work["diff"]:
        say("There are no changes to review.")
        return 0

    def show_progress(event: Event) -> None:
        if isinstance(event, CallStarted | ToolResult | Notice | Waiting):
            frontend.show(event)

    frontend.note(f"Reviewing {counted(len(work['paths']), 'changed file')}.")
    ended, findings = await review_work(context.agent, work, show_progress)
    if not ended.answer:
        frontend.note(f"sayso: The review did not finish. {ended.reason}")
        return EXIT_STATUS[ended.status]
    for call in ended.refused:
        frontend.note(f"The reviewer was refused: {describe_call(call)}")
    lines = [
        f"{number}. {each.file}:{each.line} ({each.severity}) {each.reason}"
        for number, each in enumerate(findings, 1)
    ]
    if arguments.json and findings:
        for finding in findings:
            frontend.say_json({"kind": "model_review", **vars(finding)})
    else:
        say("\n".join(lines) or "Nothing found.")
    if findings:
        what = f"my changes since {arguments.base}" if arguments.base else "my uncommitted changes"
        _pass_on(context, "", what, "\n".join(lines))
    failing = SEVERITIES[SEVERITIES.index(arguments.fail_on) :] if arguments.fail_on else ()
    return EXIT_STATUS["blocked"] if any(each.severity in failing for each in findings) else 0


def _pass_on(context: Context, conversation: str, what: str, findings: str) -> None:
    """So that "fix the second one" has a meaning: now in the REPL, and else after -c."""
    text = f"A model reviewed {what}, and found:\n{findings}"
    if context.in_repl:
        context.agent.attach("review", text)
    elif not conversation:
        record = context.agent.conversation.record
        record(UserMessage(f"Review {what}."))
        record(AssistantMessage(findings))
        record(TurnEnded("done", findings))
    elif log := exact_log(context.settings, conversation):
        with suppress(UsageError), closing(log):  # it is open elsewhere
            log.append(UserMessage(text, "review"))


async def _review_conversation(context: Context, arguments: Namespace) -> int:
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
        _show(context, opinion := await _models_opinion(context, diff), arguments.json)
        _pass_on(context, conversation, "this conversation's changes", opinion.message)
    return EXIT_STATUS["blocked"] if findings and arguments.fail_on else 0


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
