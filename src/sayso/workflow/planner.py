"""Has the agent draft a plan without changing anything, and then carry it out step by step."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from sayso.agent import Agent
from sayso.events import Message, ToolResult, TurnEnded, UserMessage
from sayso.loop.user import PlanReview, ProposedPlan, ProposedStep
from sayso.protocol import SaysoError, UsageError
from sayso.protocol.agent_tools import EXIT_PLAN_MODE, REPORT_BLOCKED, USE_TOOL
from sayso.workflow.plan import Plan, PlanStep, changing_plan
from sayso.workflow.plan_text import (
    NOTHING,
    UnreadablePlan,
    as_markdown,
    as_one_check,
    steps_in_reply,
)

TakeTurn = Callable[[str, str], Awaitable[TurnEnded]]  # a prompt, and a check command

HOW_TO_PLAN = f"""\
Make a plan for the goal that follows. Explore first, but change nothing. Then hand in a few steps \
with {EXIT_PLAN_MODE}. Give each a title of one sentence, the files that it changes, its risk, and \
if it has one, a check: a shell command that passes once the step is done. Without that tool, \
answer with a numbered list in this form:
1. What to do
   files: a.py, b.py
   risk: low, medium or high
   check: the command, or none"""
QUESTION_MARK = re.compile(r"[?\uff1f\u061f]")
IF_BLOCKED = (
    f'If you cannot do the step without the user, call {USE_TOOL} with name "{REPORT_BLOCKED}" '
    'and a "reason".'
)


async def draft(agent: Agent, take_turn: TakeTurn, goal: str) -> Plan | TurnEnded:
    """The stored plan, or the turn that ended with none."""
    steps = await _ask_for_steps(agent, take_turn, f"Goal: {goal}")
    if isinstance(steps, TurnEnded):
        return steps
    plan = Plan(goal, agent.conversation.id, steps)
    plan.save(agent.settings)
    return plan


async def revise(agent: Agent, take_turn: TakeTurn, plan: Plan, feedback: str) -> Plan | TurnEnded:
    agent.attach("planning", f"The plan as it stands:\n{as_markdown(plan.steps)}")
    steps = await _ask_for_steps(agent, take_turn, f"Revise the plan: {feedback}")
    if isinstance(steps, TurnEnded):
        return steps
    with changing_plan(agent.settings, plan.id) as stored:
        stored.steps = steps
    return stored


async def _ask_for_steps(
    agent: Agent, take_turn: TakeTurn, prompt: str
) -> list[PlanStep] | TurnEnded:
    """In plan mode, with a second try. The user is asked later, once the plan is stored."""
    handed_in: list[PlanStep] = []

    async def take(proposed: ProposedPlan) -> PlanReview:
        try:
            handed_in[:] = list(map(_as_step, proposed.steps)) or steps_in_reply(proposed.plan)
        except UnreadablePlan as error:
            return PlanReview(feedback=f"{error} Give the steps in `steps`.")
        return PlanReview(feedback="" if handed_in else "Give the steps in `steps`.")

    mode, user = agent.settings.mode, agent.user
    agent.set_user(replace(user, review_plan=take))
    agent.set_mode("plan")
    try:
        for _ in range(2):
            agent.attach("planning", HOW_TO_PLAN)
            ended = await take_turn(prompt, "")
            problem = "There were no steps."
            try:
                if steps := handed_in or steps_in_reply(ended.answer):
                    return steps
            except UnreadablePlan as error:
                problem = str(error)
            if ended.status != "done":
                return ended
            prompt = f"{problem} Hand in the whole plan now."
    finally:
        agent.set_user(user)
        if agent.settings.mode == "plan":  # or the user has chosen another since
            agent.set_mode(mode)
    raise SaysoError(f"The model gave no plan. {problem} Reword the goal, or try another model.")


def _as_step(proposed: ProposedStep) -> PlanStep:
    files = [path.strip().removeprefix("./") for path in proposed.files if path.strip()]
    check = "" if NOTHING.fullmatch(proposed.check.strip()) else as_one_check(proposed.check)
    return PlanStep(" ".join(proposed.title.split()) or "(untitled)", files, proposed.risk, check)


async def carry_out(agent: Agent, take_turn: TakeTurn, plan_id: str) -> TurnEnded:
    """Run the open steps until one fails. The user may change the stored plan meanwhile."""
    ended = TurnEnded("done")
    while ended.status == "done":
        with changing_plan(agent.settings, plan_id) as plan:
            plan.approved = True
            if not (step := plan.next_step):
                break
            prompt, started = _prompt_for(plan, step), replace(step)
            briefing = f"The user approved this plan for: {plan.goal}\n{as_markdown(plan.steps)}"
            for other in plan.steps:  # cut off earlier, and now behind a step that was put first
                other.status = "pending" if other.status == "running" else other.status
            step.status, step.turn = "running", ""
        agent.attach("plan", f"{briefing}\n{IF_BLOCKED}")
        ended = await take_turn(prompt, started.check)
        if ended.status == "interrupted":
            break
        finished = _judged(started, ended, agent.conversation.messages)
        with changing_plan(agent.settings, plan_id) as plan:
            # Otherwise the user has skipped it meanwhile, or changed it, and it runs anew.
            if not (step := next((each for each in plan.steps if each.status == "running"), None)):
                ended = TurnEnded("done") if ended.status == "blocked" else ended
                continue
            step.status, step.note, step.turn = finished.status, finished.note, finished.turn
        if finished.status == "blocked":
            ended = replace(ended, status="blocked", reason=finished.note)
    return ended


def _prompt_for(plan: Plan, step: PlanStep) -> str:
    number = next(n for n, each in enumerate(plan.steps, 1) if each is step)
    if step.status in ("failed", "blocked"):
        state = "failed" if step.status == "failed" else "is blocked"
        raise UsageError(f"Step {number} {state}: {step.note} Use `plan retry` or `plan skip`.")
    prompt = f"Do step {number} of {len(plan.steps)}, and only that: {step.title}"
    if step.status == "running":
        return f"{prompt}\nThis step was cut off before. See what is done, and do not repeat it."
    return f"{prompt}\nThe last try failed: {step.note}" if step.note else prompt


def _judged(step: PlanStep, ended: TurnEnded, messages: list[Message]) -> PlanStep:
    """The step as its turn leaves it."""
    prompts = [n for n, each in enumerate(messages) if isinstance(each, UserMessage) and each.turn]
    turn = vars(messages[prompts[-1]])["turn"] if prompts else ""
    if ended.status != "done":
        since = messages[prompts[-1] :] if prompts else messages
        gave_up = any(isinstance(m, ToolResult) and m.name == REPORT_BLOCKED for m in since)
        return replace(step, status="blocked" if gave_up else "failed", note=ended.reason, turn="")
    if step.files and not (step.check or ended.changed):
        note = f"No file changed, and the model said: {' '.join(ended.answer.split())[-300:]}"
        if QUESTION_MARK.search(ended.answer):
            return replace(step, status="blocked", note=note, turn="")
        return replace(step, status="done", note=note, turn=turn)  # it may have been so already
    return replace(step, status="done", note="", turn=turn)
