"""`--attempts`: shows each attempt as it goes, and applies the best."""

import asyncio
import time
from argparse import Namespace
from dataclasses import replace

from sayso.agent import Agent
from sayso.conversation.conversation import Conversation
from sayso.conversation.log import exact_log
from sayso.events import Answer, ApprovalAsked, CallStarted, Event, Notice, TurnEnded, Usage
from sayso.loop.user import User
from sayso.protocol import Refusal, UsageError
from sayso.protocol.operations.drafts import ApplyDraft
from sayso.ui.context import Context
from sayso.ui.drafts.text import applied_text, size_of
from sayso.ui.text import describe_call
from sayso.workflow.drafts.attempts import Attempts, DraftAttempt


async def run_attempts(context: Context, task: str, arguments: Namespace) -> TurnEnded:
    """Give how it all ended, as if it were one turn."""
    frontend, began = context.frontend, time.monotonic()
    if not context.settings.check:
        raise UsageError("--attempts needs --check COMMAND, to tell which of them pass.")
    if context.settings.mode == "plan":
        raise UsageError("--attempts changes files, which plan mode forbids. Add --mode auto.")
    _ask_one_at_a_time(context)

    async def take_turn(agent: Agent, number: int) -> TurnEnded:
        def show(event: Event) -> None:
            if isinstance(event, CallStarted):
                frontend.note(f"[{number}] -> {describe_call(event.call)}")
            elif isinstance(event, Notice):
                frontend.note(f"[{number}] {event.text}")

        context.drafts.announce(agent)
        return await agent.run(task, show)

    attempts = Attempts(context.agent, take_turn, lambda each: frontend.note(_line(each)))

    async def run_and_apply() -> TurnEnded:
        await attempts.run(arguments.attempts)
        if not (best := attempts.best):
            return _none_passed(attempts.finished)
        return await _take(context, best, applies=not arguments.draft)

    ended = await context.interruptible(run_and_apply())
    ended = replace(
        ended or TurnEnded("interrupted", reason="Interrupted. `sayso drafts` has the attempts."),
        steps=attempts.budget.steps,
        usage=sum((each.usage for each in attempts.budget.conversations), Usage()),
        duration_ms=round((time.monotonic() - began) * 1000),
    )
    frontend.show(ended)
    return ended


def _ask_one_at_a_time(context: Context) -> None:
    asking = asyncio.Lock()

    async def approve(asked: ApprovalAsked) -> Answer:
        async with asking:
            return await context.frontend.approve(asked)

    context.agent.set_user(User(approve))


def _line(attempt: DraftAttempt) -> str:
    outcome = "passed" if attempt.passed else f"did not pass. {attempt.ended.reason}".strip()
    head = f"Attempt {attempt.number} (draft {attempt.draft.id}, {size_of(attempt.files)})"
    return " ".join(filter(None, [head, outcome, _weakening(attempt)]))


def _weakening(attempt: DraftAttempt) -> str:
    ways = "; ".join(f"{each.path}: {each.message}".rstrip(".") for each in attempt.weakened)
    return f"(WARNING: it weakened the tests. {ways})" if ways else ""


def _none_passed(finished: list[DraftAttempt]) -> TurnEnded:
    first = finished[0].ended
    if all(each.ended.status in ("failed", "misconfigured") for each in finished):
        return TurnEnded(first.status, reason=f"Nothing was applied. {first.reason}")
    reason = "No attempt passed the check, so nothing was applied. `sayso drafts` lists them."
    return TurnEnded("blocked", reason=reason, limit=first.limit)


async def _take(context: Context, best: DraftAttempt, applies: bool) -> TurnEnded:
    draft, note = best.draft, context.frontend.note
    note(f"The best is attempt {best.number}, draft {draft.id}.")
    answer = best.ended.answer
    if best.weakened and context.settings.json_schema is None:
        answer = f"{answer}\n\n{_weakening(best)}"
    receipt = f"{best.ended.receipt} {_weakening(best)}".strip()
    ended = replace(best.ended, status="done", answer=answer, reason="", receipt=receipt)
    if applies:
        try:
            report = await context.drafts.apply(draft, ApplyDraft(draft.id))
        except Refusal as refusal:
            return replace(ended, status="blocked", reason=str(refusal), changed=())
        if report["conflicts"]:
            reason = applied_text(draft.id, report, "sayso ")
            return replace(ended, status="blocked", reason=reason, changed=())
        note(applied_text(draft.id, report, "sayso "))
        ended = replace(ended, changed=tuple(row["path"] for row in report["applied"]))
    if log := exact_log(context.settings, draft.record.conversation):
        log.path.touch()  # so that -c goes on from the winner
        context.agent.switch_to(Conversation(log))  # for its id
    return ended
