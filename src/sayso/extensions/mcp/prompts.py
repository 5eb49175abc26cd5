"""An MCP server's prompts, as the commands `/mcp__SERVER__PROMPT ARGUMENT...`."""

import asyncio

from sayso.extensions.arguments import words_of
from sayso.extensions.mcp.remote import result_of
from sayso.extensions.mcp.servers import McpServers
from sayso.protocol import Json, UsageError
from sayso.workspace.call import ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace


def prompt_descriptions(workspace: Workspace) -> dict[str, str]:
    """By command, of the servers that have answered so far."""
    return {
        command: prompt.get("description", "")
        for server in workspace.part(McpServers).connections
        for command, prompt in server.prompts.items()
    }


async def fetch_prompt(workspace: Workspace, command: str, typed: str) -> Json:
    """Its text as `content`, and perhaps an `image`."""
    if not (server := workspace.part(McpServers).owner_of(command)):
        raise UsageError(f"No MCP server has the prompt /{command}. `sayso mcp list` names them.")
    await asyncio.wait([server.start()])
    if not (prompt := server.prompts.get(command)):
        known = ", ".join(f"/{name}" for name in server.prompts) or "none"
        raise UsageError(server.problem or f"There is no /{command}. That server has: {known}.")
    arguments = _arguments_for(prompt, command, typed)
    try:
        answer = await server.request(lambda session: session.get_prompt(prompt["name"], arguments))
    except ToolError as error:
        raise UsageError(f"/{command} failed. {error}") from None
    parts = [message["content"] for message in answer["messages"]]
    return result_of({"content": parts}, workspace.part(Secrets).redact)


def _arguments_for(prompt: Json, command: str, typed: str) -> dict[str, str]:
    """Words fill the arguments in order, and the last takes the rest. NAME=VALUE sets any one."""
    declared = prompt.get("arguments", [])
    names = [argument["name"] for argument in declared]
    given, unnamed = {}, []
    for word in words_of(typed):
        name, equals, value = word.partition("=")
        if equals and name in names:
            given[name] = value
        else:
            unnamed.append(word)
    free = [name for name in names if name not in given]
    if free and len(unnamed) > len(free):
        unnamed[len(free) - 1 :] = [" ".join(unnamed[len(free) - 1 :])]
    given |= dict(zip(free, unnamed, strict=False))
    if missing := [it["name"] for it in declared if it.get("required") and it["name"] not in given]:
        raise UsageError(
            f"/{command} needs {', '.join(missing)}. Type: /{command} {' '.join(names)}"
        )
    return given
