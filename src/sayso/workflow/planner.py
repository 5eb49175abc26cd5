"""Has the agent draft a plan without changing anything, and then carry it out step by step."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from sayso.agent import Agent
from sayso.events import TurnEnded
from sayso.protocol import SaysoError, UsageError
from sayso.workflow.plan import Plan, PlanStep, as_markdown, parse_steps

TakeTurn = Callable[[str, str], Awaitable[TurnEnded]]  # a prompt, and a check command

HOW_TO_PLAN = """\
Make a plan for the goal that follows. Explore first, but change nothing. Then answer with a short \
numbered list of steps, each in this form:
1. What to do, in one sentence
   files: the files that it changes, with commas between
   risk: low, medium or high
   check: a shell command that passes once the step is done, or none"""


async def draft(agent: Agent, take_turn: TakeTurn, goal: str) -> Plan | TurnEnded:
    """The stored plan, or the turn that ended with none."""
    mode, user = agent.settings.mode, agent.user
    agent.set_user(replace(user, review_plan=None))  # it is put to them once it is stored
    agent.set_mode("plan")
    try:
        for prompt in (f"Goal: {goal}", "Give the plan now, as a numbered list in that form."):
            agent.attach("planning", HOW_TO_PLAN)
            ended = await take_turn(prompt, "")
            if steps := parse_steps(ended.answer):
                plan = Plan(goal, agent.conversation.id, steps)
                plan.save(agent.settings)
                return plan
            if ended.status != "done":
                return ended
    finally:
        agent.set_user(user)
        if agent.settings.mode == "plan":  # or the user has chosen another since
            agent.set_mode(mode)
    raise SaysoError("The model gave no numbered steps. Reword the goal, or try another model.")


async def carry_out(agent: Agent, take_turn: TakeTurn, plan: Plan) -> TurnEnded:
    """Run the open steps until one fails. Each change of state is stored before it matters."""
    plan.approved = True
    ended = TurnEnded("done")
    while ended.status == "done" and (step := plan.next_step):
        number = next(n for n, each in enumerate(plan.steps, 1) if each is step)
        if step.status == "failed":
            raise UsageError(f"Step {number} failed: {step.note} Use `plan retry` or `plan skip`.")
        briefing = f"The user approved this plan for: {plan.goal}\n{as_markdown(plan.steps)}"
        agent.attach("plan", briefing)
        prompt = (
            f"Do step {number} of {len(plan.steps)}, and only that: {step.title}{_history(step)}"
        )
        step.status = "running"
        plan.save(agent.settings)
        ended = await take_turn(prompt, step.check)
        if ended.status != "interrupted":
            step.status, step.note = "done" if ended.status == "done" else "failed", ended.reason
            plan.save(agent.settings)
    return ended


def _history(step: PlanStep) -> str:
    if step.status == "running":
        return "\nThis step was cut off before. See what is already done, and do not repeat it."
    return f"\nThe last try failed: {step.note}" if step.note else ""
