"""What the REPL says first: the model, the mode and the sandbox."""

from contextlib import suppress

from sayso.protocol import SaysoError
from sayso.protocol.operations.mcp import StartMcpServers
from sayso.protocol.operations.status import CheckSandbox
from sayso.ui.context import Context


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
