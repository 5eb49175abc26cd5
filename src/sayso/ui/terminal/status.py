"""How the REPL stands: the banner that it starts with, and the status line under the input."""

from contextlib import suppress

from sayso.protocol import SaysoError
from sayso.protocol.operations.mcp import StartMcpServers
from sayso.protocol.operations.status import CheckSandbox
from sayso.ui.context import Context
from sayso.ui.text import cost


async def banner(context: Context) -> str:
    rows = {
        "Model": _model(context),
        "Mode": context.settings.mode,
        "Sandbox": await _sandbox(context),
    }
    if draft := context.agent.draft:
        rows["Draft"] = draft.id
    with suppress(SaysoError):  # asking starts them, so that they are ready for the first prompt
        if servers := (await context.ask_server(StartMcpServers()))["servers"]:
            rows["MCP"] = ", ".join(server["name"] for server in servers)
    lines = [f"{name + ':':<9}{text}" for name, text in rows.items()]
    return "\n".join([*lines, "/help lists the commands."])


def status_line(context: Context) -> str:
    parts = [f"{context.settings.mode} mode"]
    if context.has_agent:
        conversation = context.agent.conversation
        if draft := context.agent.draft:
            parts.insert(0, f"draft {draft.id}")
        if model := context.agent.chosen_model:
            parts.append(model.name)
        window, tokens = conversation.window, conversation.tokens
        parts.append(f"context {tokens / window:.0%}" if window else f"context {tokens:,} tokens")
        if conversation.usage.cost_usd:
            parts.append(cost(conversation.usage))
    return " · ".join([*parts, "Esc stops" if context.busy else "Shift-Tab: mode"])


def _model(context: Context) -> str:
    try:
        return context.agent.model.description or context.agent.model.name
    except SaysoError as error:
        return str(error)


async def _sandbox(context: Context) -> str:
    try:
        sandbox = await context.agent.client.ask_if_offered(CheckSandbox(), context.caller)
    except SaysoError as error:
        return f"unknown. {error}"
    if not sandbox:
        return "unknown, since the tool server does not say"
    if not sandbox["available"]:
        return f"none, so commands ask first. {sandbox['problem']}"
    return "off in full mode" if context.settings.mode == "full" else sandbox["name"]
