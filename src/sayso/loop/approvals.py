"""Puts a call to the user, and tells the server and the model when it is not approved."""

import inspect
import shlex

from sayso.events import Answer, ApprovalAnswered, ApprovalAsked, ToolCall
from sayso.loop.turn import Turn
from sayso.protocol import Approval, Mode, SaysoError
from sayso.protocol.operations.turns import Decline, Decliner


async def ask_approval(turn: Turn, call: ToolCall, approval: Approval) -> Answer:
    role = turn.role
    async with role.one_question:
        turn.emit(asked := ApprovalAsked(call, approval))
        given = role.user.approve(asked) if role.user.approve else Answer("nobody")
        given = await given if inspect.isawaitable(given) else given
        answer = given if isinstance(given, Answer) else Answer("yes" if given else "no")
        turn.emit(ApprovalAnswered(call.id, answer))
    return answer


async def decline(turn: Turn, call: ToolCall, approval: Approval, answer: Answer) -> str:
    """Have the refusal audited, and give the error that the model reads."""
    by: Decliner
    if answer.choice == "nobody":
        advice = _how_to_allow(call, approval, turn.settings.mode)
        if advice not in turn.unapproved:
            turn.unapproved.append(advice)
        by, error = "nobody was there to ask", "This needs approval, and nobody can give it."
        if approval.hosts:
            flags = _flags_for(approval)
            error += f" {approval.detail}" + (f" The user can pass {flags}." if flags else "")
    else:
        by, error = "the user", "The user refused this call."
    try:
        await turn.client.ask_if_offered(Decline(call.name, call.arguments, by), turn.caller)
    except SaysoError as lost:
        error += f" {lost}"
    advice = f"They say: {answer.message}" if answer.message else "Do not work around it."
    return f"{error} {advice}"


def _flags_for(approval: Approval) -> str:
    return " ".join(f"--allowedTools {shlex.quote(rule)}" for rule in approval.always)


def _how_to_allow(call: ToolCall, approval: Approval, mode: Mode) -> str:
    rules = _flags_for(approval)
    fix = f"To allow it, pass {rules}." if rules else "Approve it in a terminal."
    may_run_in_auto = approval.risk == "write" or call.kind == "command"
    if mode == "ask" and approval.decided_by == "mode" and may_run_in_auto:
        fix += " With --mode auto, edits and sandboxed commands run unasked."
    return f"{call.name} needed approval ({approval.rule}), and nobody was there to give it. {fix}"
