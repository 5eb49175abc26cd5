"""`sayso plan GOAL`, and `plan list|show|edit|run|resume|retry|skip [ID] [STEP]`."""

import re
from argparse import Namespace
from dataclasses import asdict

from sayso.protocol import UsageError
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.commands.conversations import reopen
from sayso.ui.context import Context
from sayso.ui.text import one_line
from sayso.workflow import planner
from sayso.workflow.plan import Plan, PlanStep, as_markdown, find_plan, parse_steps, recent_plans

# Anything longer is a goal, so "run the tests in parallel" is one.
ACTION = re.compile(
    r"(list|show|edit|run|resume|retry|skip)(?: ([0-9a-f]{4,}))?(?: (\d{1,3}))?", re.IGNORECASE
)


async def plan(context: Context, arguments: Namespace) -> int:
    typed = " ".join(word.strip() for word in arguments.words) or "list"
    if not (asked := ACTION.fullmatch(typed)):
        return await _new(context, typed, arguments.json)
    action = asked[1].lower()
    if action == "list":
        return _list(context, arguments.json)
    if asked[3] and action not in ("retry", "skip"):
        raise UsageError(f"`plan {action}` takes no step. To run one, use `plan retry {asked[3]}`.")
    chosen = find_plan(context.settings, asked[2] or "")
    if action == "edit":
        await _edit(context, chosen)
    elif action in ("retry", "skip"):
        _step(chosen, asked[3]).status = "pending" if action == "retry" else "skipped"
        chosen.save(context.settings)
    status = await _run(context, chosen) if action in ("run", "resume", "retry") else 0
    _show(context, chosen, arguments.json)
    return status


async def _new(context: Context, goal: str, as_json: bool) -> int:
    drafted = await planner.draft(context.agent, context.turn, goal)
    if not isinstance(drafted, Plan):
        return EXIT_STATUS[drafted.status]
    question, answer, status = "Run it? [y]es, [e]dit it, or [n]ot now: ", "e", 0
    while answer in ("e", "edit"):
        answer = (await context.frontend.ask(question, _described(drafted)) or "").lower()
        if answer in ("e", "edit"):
            await _edit(context, drafted)
    if answer in ("y", "yes"):
        status = await _run(context, drafted)
    if drafted.approved or not context.frontend.attended:  # else the question has just shown it
        _show(context, drafted, as_json)
    if not drafted.approved:
        context.frontend.note(f"Saved. `sayso plan run {drafted.id}` approves it, and runs it.")
    return status


async def _run(context: Context, chosen: Plan) -> int:
    if context.settings.mode == "plan":
        raise UsageError("Plan mode changes nothing. Run the plan in ask or auto mode.")
    if chosen.conversation != context.agent.conversation.id:
        reopen(context, chosen.conversation, fork=False)  # its lock keeps a second runner out
    return EXIT_STATUS[(await planner.carry_out(context.agent, context.turn, chosen)).status]


async def _edit(context: Context, chosen: Plan) -> None:
    steps = parse_steps(await context.frontend.edit(as_markdown(chosen.steps) + "\n"))
    if not steps:
        raise UsageError("That text has no numbered steps, so the plan is unchanged.")
    earlier = {step.title: step for step in chosen.steps}
    for step in steps:
        if was := earlier.pop(step.title, None):
            step.status, step.note = was.status, was.note
    chosen.steps = steps
    chosen.save(context.settings)


def _step(chosen: Plan, number: str | None) -> PlanStep:
    if number and 1 <= int(number) <= len(chosen.steps):
        return chosen.steps[int(number) - 1]
    if number or not chosen.next_step:
        raise UsageError(f"Name a step of plan {chosen.id}, from 1 to {len(chosen.steps)}.")
    return chosen.next_step


def _list(context: Context, as_json: bool) -> int:
    plans = recent_plans(context.settings)
    for each in plans:
        if as_json:
            _show(context, each, as_json)
        else:
            done = sum(step.status == "done" for step in each.steps)
            context.frontend.say(
                f"{each.id}  {each.status:<9}{done}/{len(each.steps)}  {one_line(each.goal)}"
            )
    if not plans:
        context.frontend.note('There is no plan yet. Make one with: sayso plan "GOAL"')
    return 0


def _show(context: Context, shown: Plan, as_json: bool) -> None:
    if as_json:
        context.frontend.say_json(asdict(shown) | {"status": shown.status})
    else:
        context.frontend.say(_described(shown))


def _described(shown: Plan) -> str:
    notes = [f"Step {n}: {step.note}" for n, step in enumerate(shown.steps, 1) if step.note]
    return "\n".join(
        [f"Plan {shown.id} ({shown.status}): {shown.goal}", as_markdown(shown.steps), *notes]
    )
