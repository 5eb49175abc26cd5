"""`sayso plan GOAL`, and `plan list|show|edit|run|resume|retry|skip|delete [ID] [STEP]`."""

import difflib
import re
from argparse import Namespace
from dataclasses import asdict, replace

from sayso.conversation.log import OpenElsewhere, exact_log
from sayso.protocol import SaysoError, UsageError
from sayso.protocol.operations.changes import ListUndoneTurns
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.commands.conversations import reopen
from sayso.ui.context import Context
from sayso.ui.text import one_line
from sayso.workflow import planner
from sayso.workflow.plan import Plan, PlanStep, changing_plan, delete_plan, find_plan, recent_plans
from sayso.workflow.plan_text import UnreadablePlan, as_markdown, parse_steps

ACTIONS = ("list", "show", "edit", "run", "resume", "retry", "skip", "delete")
# Anything longer is a goal, so "run the tests in parallel" is one.
ACTION = re.compile(rf"({'|'.join(ACTIONS)})(?: ([0-9a-f]{{4,}}))?(?: (\d{{1,3}}))?", re.IGNORECASE)
# Alone or before an id, these are meant as actions. As goals, they would cost a model call.
OTHER_VERBS = re.compile(
    r"(execute|exec|start|go|do|apply|approve|accept|continue|next|done|status|view|ls|help|new"
    r"|stop|cancel|abort|remove|rm|drop|clear|reset|undo)( [0-9a-f]+)*"
)
QUESTION = "Run it? [y]es, [e]dit it, [n]ot now, or say what to change: "


async def plan(context: Context, arguments: Namespace) -> int:
    typed = " ".join(word.strip() for word in arguments.words).strip() or "list"
    if not (asked := ACTION.fullmatch(typed)):
        _require_a_goal(typed, is_quoted=len(arguments.words) == 1)
        return await _new(context, typed, arguments.json)
    action, wanted, number = asked[1].lower(), asked[2] or "", asked[3]
    if number and action not in ("retry", "skip"):
        raise UsageError(f"`plan {action}` takes no step. To run one, use `plan retry {number}`.")
    if action == "list":
        return await _list(context, arguments.json)
    chosen = find_plan(context.settings, wanted, context.frontend.note)
    if action == "delete":
        delete_plan(context.settings, chosen.id)
        context.frontend.note(f"Deleted plan {chosen.id}: {one_line(chosen.goal)}")
        return 0
    chosen = await following_undo(context, chosen)
    runs = action in ("run", "resume", "retry")
    if runs:
        _take_over(context, chosen)
    if action == "edit":
        await _edit(context, chosen)
    elif action in ("retry", "skip"):
        with changing_plan(context.settings, chosen.id) as stored:
            step = _step(stored, number)
            step.status, step.turn = "pending" if action == "retry" else "skipped", ""
    status = await _run(context, chosen) if runs else 0
    _show(context, find_plan(context.settings, chosen.id), arguments.json)
    return status


def _require_a_goal(typed: str, is_quoted: bool) -> None:
    first, *rest = typed.lower().split()
    near = difflib.get_close_matches(first, ACTIONS, n=1, cutoff=0.75)
    near += [action for action in ACTIONS if sorted(action) == sorted(first)]
    only_ids = all(re.fullmatch("[0-9a-f]+", word) for word in rest)
    is_short = len([word for word in rest if not word.isdigit()]) <= 1
    if first in ACTIONS and is_short and (not is_quoted or first in ("show", "list")):
        problem = f"`{' '.join(rest)}` names no plan. See `sayso plan list`."
    elif OTHER_VERBS.fullmatch(typed.lower()) or (near and only_ids):
        problem = f"`plan {typed}` is no action. They are: {', '.join(ACTIONS)}."
    else:
        return
    raise UsageError(f"{problem} If that is a goal, say it in more words.")


async def _new(context: Context, goal: str, as_json: bool) -> int:
    frontend = context.frontend
    drafted = await planner.draft(context.agent, context.turn, goal)
    if not isinstance(drafted, Plan):
        return EXIT_STATUS[drafted.status]
    while True:
        answer = (await frontend.ask(QUESTION, _described(drafted)) or "").strip()
        if answer.lower().rstrip(".!") in ("", "n", "no", "not now", "y", "yes"):
            break
        try:
            if answer.lower() in ("e", "edit"):
                await _edit(context, drafted)
            else:
                await planner.revise(context.agent, context.turn, drafted, answer)
        except SaysoError as error:
            frontend.note(f"sayso: {error}")
        drafted = find_plan(context.settings, drafted.id)
    if answer.lower().startswith("y"):
        _take_over(context, drafted)
        status = await _run(context, drafted)
        _show(context, find_plan(context.settings, drafted.id), as_json)
        return status
    if not frontend.attended:  # else the question has just shown it
        _show(context, drafted, as_json)
    frontend.note(f"Saved. `sayso plan run {drafted.id}` approves it, and runs it.")
    return 0


async def following_undo(context: Context, plan: Plan) -> Plan:
    """The plan as any undo or redo since leaves it."""
    if not any(step.turn for step in plan.steps):  # so no tool server has to start
        return plan
    answer = await context.ask_server(ListUndoneTurns(plan.conversation))
    with changing_plan(context.settings, plan.id, reorder=False) as stored:
        stored.follow_undo(answer["undone"])
    return stored


def _take_over(context: Context, chosen: Plan) -> None:
    """Go on in the plan's conversation, whose lock keeps a second runner out."""
    if context.settings.mode == "plan":
        raise UsageError("Plan mode changes nothing. Run the plan in ask or auto mode.")
    current = context.agent.conversation.id
    if chosen.conversation == current:
        return
    if not exact_log(context.settings, chosen.conversation):
        context.frontend.note("The plan's conversation is gone, so it goes on in this one.")
        with changing_plan(context.settings, chosen.id) as stored:
            stored.conversation = current
        return
    try:
        reopen(context, chosen.conversation, fork=False)
    except OpenElsewhere:
        raise UsageError(
            f"Plan {chosen.id} is running, or open, in another sayso. Run it there, or close that."
        ) from None


async def _run(context: Context, chosen: Plan) -> int:
    return EXIT_STATUS[(await planner.carry_out(context.agent, context.turn, chosen.id)).status]


async def _edit(context: Context, shown: Plan) -> None:
    text = as_markdown(shown.steps) + "\n"
    while True:
        text = await context.frontend.edit(text)
        try:
            edited = parse_steps(text)
            break
        except UnreadablePlan as error:
            if not (
                context.frontend.can_ask and await context.frontend.confirm(f"{error} Edit again?")
            ):
                raise UsageError(f"The plan is unchanged. {error}") from None
    if not edited:
        raise UsageError("That text has no numbered steps, so the plan is unchanged.")
    with changing_plan(context.settings, shown.id) as stored:
        stored.steps = [_with_progress(step, shown.steps, stored.steps) for step in edited]


def _with_progress(edited: PlanStep, shown: list[PlanStep], now: list[PlanStep]) -> PlanStep:
    """The plan may have run on while the editor was open. Each match is taken off its list."""

    def take(steps: list[PlanStep]) -> PlanStep | None:
        same = (n for n, step in enumerate(steps) if step.title == edited.title)
        place = next(same, None)
        return None if place is None else steps.pop(place)

    before, current = take(shown), take(now)
    if before and current and edited.status == before.status:
        if edited.check == current.check or current.status == "skipped":
            return replace(edited, status=current.status, note=current.note, turn=current.turn)
        return replace(edited, status="pending")  # its new check has never run
    is_users_mark = edited.status == "skipped" or (before and edited.status == "done")
    return edited if is_users_mark else replace(edited, status="pending")


def _step(chosen: Plan, number: str | None) -> PlanStep:
    if number and 1 <= int(number) <= len(chosen.steps):
        return chosen.steps[int(number) - 1]
    if number or not chosen.next_step:
        raise UsageError(f"Name a step of plan {chosen.id}, from 1 to {len(chosen.steps)}.")
    return chosen.next_step


async def _list(context: Context, as_json: bool) -> int:
    plans = recent_plans(context.settings, context.frontend.note)
    for stored in plans:
        each = await following_undo(context, stored)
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
    if shown.status in ("failed", "blocked"):
        context.frontend.note("`plan retry` runs that step again, and `plan skip` passes over it.")


def _described(shown: Plan) -> str:
    notes = [f"Step {n}: {step.note}" for n, step in enumerate(shown.steps, 1) if step.note]
    return "\n".join(
        [f"Plan {shown.id} ({shown.status}): {shown.goal}", as_markdown(shown.steps), *notes]
    )
