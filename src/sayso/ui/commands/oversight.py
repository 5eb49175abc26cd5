"""Commands that show what the agent did, and what it may do."""

from argparse import Namespace
from dataclasses import replace
from datetime import datetime

from sayso.events import ToolCall
from sayso.protocol.operations.oversight import AuditRecord, ListRules, RemoveRule, SearchAudit
from sayso.ui.context import Context
from sayso.ui.text import describe_call, one_line

SCREENFUL = 50


async def audit(context: Context, arguments: Namespace) -> int:
    filters = SearchAudit(
        tool=arguments.tool or "",
        decision=arguments.decision or "",
        conversation=arguments.conversation or "",
        containing=arguments.containing or "",
    )
    last = arguments.last or (None if arguments.json else SCREENFUL)
    answer = await context.ask_server(replace(filters, last=last))
    for entry in answer["entries"]:
        if arguments.json:
            context.frontend.say_json(entry)
        else:
            context.frontend.say(_line(entry))
    if not answer["total"]:
        context.frontend.note("No call matches." if filters != SearchAudit() else "No calls yet.")
    elif not arguments.last and answer["total"] > len(answer["entries"]):
        context.frontend.note(
            f"These are the last {last} of {answer['total']:,}. --last shows more."
        )
    return 0


async def permissions(context: Context, arguments: Namespace) -> int:
    if arguments.remove:
        answer = await context.ask_server(RemoveRule(" ".join(arguments.remove)))
        context.frontend.say(f"Removed {answer['removed']}.")
        return 0
    rules = (await context.ask_server(ListRules()))["rules"]
    for rule in rules:
        if arguments.json:
            context.frontend.say_json(rule)
        else:
            source = f"saved, number {rule['saved']}" if rule["saved"] else rule["source"]
            context.frontend.say(f"{rule['effect']:<5}  {rule['text']}  ({source})")
    if not rules:
        context.frontend.note(f"There are no rules, so the mode decides: {context.settings.mode}.")
    return 0


def _line(entry: AuditRecord) -> str:
    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    call = describe_call(ToolCall("", one_line(entry["tool"]), entry["args"]))
    return f"{when}  {entry['decision']:<8}  {call}  [{one_line(entry['rule'], 300)}]"
