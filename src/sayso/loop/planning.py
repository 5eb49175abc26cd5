"""Ends plan mode: the model proposes, and the user approves, edits or sends it back.

A step of a stored plan that cannot be done ends here too.
"""

from sayso.events import Notice, ToolCall
from sayso.loop.agent_tools import AgentTool
from sayso.loop.arguments import TEXT, BadArguments, list_of, object_of, read_as, required_text
from sayso.loop.role import TurnCheck
from sayso.loop.turn import Turn
from sayso.loop.user import ProposedPlan
from sayso.protocol import Json, ToolSpec
from sayso.protocol.agent_tools import EXIT_PLAN_MODE, REPORT_BLOCKED

MAX_STEPS = 100
RISK = {"type": "string", "enum": ["low", "medium", "high"]}
STEP = object_of(["title"], title=TEXT, files=list_of(TEXT), risk=RISK, check=TEXT)


async def _propose(turn: Turn, call: ToolCall) -> Json:
    role = turn.role
    if turn.settings.mode != "plan":
        return {"error": "This is not plan mode, so no plan needs approval. Go on with the work."}
    plan = read_as(ProposedPlan, call.arguments)
    if not plan.text or len(plan.steps) > MAX_STEPS:
        raise BadArguments(f"Give a plan, of {MAX_STEPS} steps at most.")
    if not role.user.review_plan or turn.settings.max_mode == "plan":
        return {
            "approved": False,
            "next": "Nobody can approve it here. Answer with the whole plan.",
        }
    async with role.one_question:
        review = await role.user.review_plan(plan)
    edited = {"edited_plan": review.edited} if review.edited else {}
    if review.mode:
        role.set_mode(review.mode)
        turn.emit(Notice(f"The plan is approved. Mode: {review.mode}"))
        agreed = review.edited or plan.text  # a check that the user took out does not run
        commands = dict.fromkeys(step.check for step in plan.steps if step.check)
        turn.checks += [TurnCheck(c, by_user=False, always=True) for c in commands if c in agreed]
        return {"approved": True, **edited, "next": "Carry out the plan now."}
    if review.feedback:
        advice = {"feedback": review.feedback, "next": "Revise the plan, and propose it again."}
        return {"approved": False, **edited, **advice}
    return {"approved": False, **edited, "next": "Stop here, and wait for the user."}


EXIT_PLAN_MODE_TOOL = AgentTool(
    ToolSpec(
        EXIT_PLAN_MODE,
        "In plan mode, put your plan to the user. A step's check is a command that must pass.",
        object_of(["plan"], plan=TEXT, steps=list_of(STEP)),
        kind="ask_user",
    ),
    _propose,
    for_sub_agents=False,
)


async def _report_blocked(turn: Turn, call: ToolCall) -> Json:
    turn.obstacle = " ".join(required_text(call, "reason").split())
    return {"next": "Stop here, and tell the user what you need."}


REPORT_BLOCKED_TOOL = AgentTool(
    ToolSpec(
        REPORT_BLOCKED,
        "End a plan's step as blocked, when it cannot be done without the user.",
        object_of(["reason"], reason=TEXT),
        on_demand=True,  # each step's prompt names it
    ),
    _report_blocked,
    for_sub_agents=False,
)
